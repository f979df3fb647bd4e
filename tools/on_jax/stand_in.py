"""Import this first: it loads tfdefect's models on Keras's JAX backend, without TensorFlow.

The layers call a few TensorFlow operators for speed. A stand-in module gives JAX's in their place.
"""

import importlib
import os
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

os.environ["KERAS_BACKEND"] = "jax"
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp
import keras  # before the stand-in, which it must not see


def conv2d(x, kernel, strides, padding, dilations=(1, 1), groups=1):
    strides = (strides,) * 2 if isinstance(strides, int) else strides[1:3]
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(
        x, kernel, strides, padding, None, dilations, layout, groups
    )


def depthwise_conv2d(x, kernel, strides, padding, dilations=(1, 1)):
    return conv2d(x, kernel.swapaxes(2, 3), strides, padding, dilations, x.shape[-1])


def fused_batch_norm(x, gamma, beta, mean, variance, epsilon, exponential_avg_factor):
    exact, count = x.astype("float32"), x.size // x.shape[-1]
    centre, spread = exact.mean((0, 1, 2)), exact.var((0, 1, 2))
    y = (exact - centre) * (gamma * jax.lax.rsqrt(spread + epsilon)) + beta
    mean += exponential_avg_factor * (centre - mean)
    variance += exponential_avg_factor * (spread * count / max(1, count - 1) - variance)
    return y.astype(x.dtype), mean, variance


def gather(values, indices, batch_dims=0):
    if batch_dims:
        return jax.vmap(lambda *pair: gather(*pair, batch_dims - 1))(values, indices)
    return jnp.take(values, indices, 0)


def split(x, parts, axis):
    ends = parts if isinstance(parts, int) else [sum(parts[:n]) for n in range(1, len(parts))]
    return jnp.split(x, ends, axis)


def reduction(function):
    return lambda x, axis=None, keepdims=False: function(jnp.asarray(x), axis, keepdims=keepdims)


def top_k(x, count):
    values, indices = jax.lax.top_k(x, count)
    return SimpleNamespace(values=values, indices=indices)


def pooling(pool):
    return lambda x, side, stride, padding: pool(x, side, stride, padding.lower())


def resize(x, size):
    return jax.image.resize(x, (len(x), *size, x.shape[-1]), "bilinear")


def cross_entropy(targets, logits):
    return -(targets * jax.nn.log_softmax(logits)).sum(-1)


def where(condition, *choices):
    """XLA needs fixed shapes, so nothing is picked out: the detector weighs the rest with 0."""
    return jnp.where(condition, *map(jnp.asarray, choices)) if choices else None


SAME_NAME = """abs argsort exp expand_dims floor matmul maximum meshgrid pad repeat reshape round
sqrt square stack tile transpose zeros_like"""
REDUCTIONS = "all", "any", "max", "mean", "min", "prod", "sum"
OPERATORS = {
    **{name: getattr(jnp, name) for name in [*SAME_NAME.split(), "float32", "int32"]},
    **{f"reduce_{name}": reduction(getattr(jnp, name)) for name in REDUCTIONS},
    **{f"nn.{name}": getattr(jax.nn, name) for name in ("relu", "relu6", "leaky_relu", "softmax")},
    "add_n": sum,
    "argmax": lambda x, axis, dtype=None: jnp.argmax(x, axis),
    "cast": jnp.asarray,
    "clip_by_value": jnp.clip,
    "compat.v1.nn.fused_batch_norm": fused_batch_norm,
    "concat": jnp.concatenate,
    "constant": jnp.asarray,
    "config.list_physical_devices": lambda kind: [kind],
    "gather": gather,
    "image.resize": resize,
    "math.divide_no_nan": lambda a, b: jnp.where(b == 0, 0, a / b),
    "math.log": jnp.log,
    "math.rsqrt": jax.lax.rsqrt,
    "math.top_k": top_k,
    "minimum": lambda a, b: min(a, b) if type(a) is type(b) is int else jnp.minimum(a, b),
    "nn.avg_pool2d": pooling(keras.ops.average_pool),
    "nn.max_pool2d": pooling(keras.ops.max_pool),
    "nn.bias_add": jnp.add,
    "nn.conv2d": conv2d,
    "nn.convolution": lambda *given, dilations: conv2d(*given, (dilations,) * 2),
    "nn.depthwise_conv2d": depthwise_conv2d,
    "nn.sigmoid_cross_entropy_with_logits": lambda y, x: jax.nn.softplus(x) - x * y,
    "nn.softmax_cross_entropy_with_logits": cross_entropy,
    "nn.sparse_softmax_cross_entropy_with_logits": lambda y, x: cross_entropy(
        jax.nn.one_hot(y, x.shape[-1]), x
    ),
    "random.stateless_uniform": lambda shape, seed: jax.random.uniform(
        jax.random.key(seed[0]), shape
    ),
    "one_hot": jax.nn.one_hot,
    "range": jnp.arange,
    "shape": jnp.shape,
    "sigmoid": jax.nn.sigmoid,
    "slice": lambda x, _, size: x[:, : size[1], : size[2]],
    "split": split,
    "stop_gradient": jax.lax.stop_gradient,
    "unstack": lambda x, num=None, axis=0: list(jnp.unstack(jnp.asarray(x), axis=axis)),
    "where": where,
    "gather_nd": lambda x, _: x,
}

tensorflow = MagicMock()
tensorflow.configure_mock(**OPERATORS)
NAMES = ("tensorflow", "tensorflow.python", "tensorflow.python.eager")
sys.modules.update(dict.fromkeys(NAMES, tensorflow))
for module in ("tfdefect.tasks", "tfdefect.training.devices", "tfdefect.training.loop"):
    importlib.import_module(module)
for name in NAMES:
    del sys.modules[name]
