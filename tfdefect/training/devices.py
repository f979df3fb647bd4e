"""Where training runs, and in which number format."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import keras
import tensorflow as tf

from tfdefect.cluster import workers
from tfdefect.cores import has_instructions, usable_cores
from tfdefect.layers import ConvNorm, DeconvolutionModule, PredictionModule
from tfdefect.quiet import silenced

_BULK_LAYERS = (
    ConvNorm,
    DeconvolutionModule,
    PredictionModule,
    keras.layers.Add,
    keras.layers.Activation,
    keras.layers.Concatenate,
    keras.layers.MaxPooling2D,
    keras.layers.ZeroPadding2D,
)
_NVIDIA_DRIVER = Path("/proc/driver/nvidia/version")


def has_gpu() -> bool:
    return bool(tf.config.list_physical_devices("GPU"))


def default_strategy() -> tf.distribute.Strategy:
    """The strategy in whose scope we are; else `TF_CONFIG`'s machines; else all local GPUs."""
    if tf.distribute.has_strategy():
        return tf.distribute.get_strategy()
    if workers() > 1:
        return _cluster_strategy()
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


@cache  # A process can join a cluster only once.
def _cluster_strategy() -> tf.distribute.Strategy:
    with silenced():
        return tf.distribute.MultiWorkerMirroredStrategy()


def lanes(strategy: tf.distribute.Strategy) -> int:
    """A CPU takes a batch as two halves at once.

    These networks' operations are so short that sharing each among cores is mostly waiting.
    """
    alone = strategy.num_replicas_in_sync == 1 and not has_gpu()
    return 2 if alone else 1


def device_name() -> str:
    gpus = tf.config.list_physical_devices("GPU")
    if not gpus:
        return f"CPU, {usable_cores()} cores"
    return ", ".join(
        tf.config.experimental.get_device_details(gpu).get("device_name", gpu.name) for gpu in gpus
    )


def idle_gpu_advice() -> str | None:
    hidden = "CUDA_VISIBLE_DEVICES" in os.environ
    if hidden or not _NVIDIA_DRIVER.exists() or has_gpu():
        return None
    return (
        "There is an NVIDIA card that TensorFlow cannot use. Install tfdefect with its `gpu` "
        "extra, which brings CUDA; if you have, update the NVIDIA driver."
    )


@contextmanager
def training_precision(model: keras.Model, precision: str | None = None) -> Iterator[None]:
    """Meanwhile, convolutions compute in `precision`: by default, the device's fastest.

    Weights, heads and losses stay float32, and so does everything that is saved.
    """
    precision = precision or _fastest_precision()
    layers = [layer for layer in model._flatten_layers() if isinstance(layer, _BULK_LAYERS)]
    for layer in layers if precision != "float32" else ():
        layer.dtype_policy = f"mixed_{precision}"
    try:
        yield
    finally:
        for layer in layers:
            layer.dtype_policy = "float32"


def _fastest_precision() -> str:
    if gpus := tf.config.list_physical_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        oldest = min(each.get("compute_capability", (0, 0)) for each in details)
        return "bfloat16" if oldest >= (8, 0) else "float16" if oldest >= (7, 0) else "float32"
    # Only oneDNN's kernels use the instructions; TensorFlow's own emulate them, slowly.
    native = has_instructions("AVX512BF16") and os.getenv("TF_ENABLE_ONEDNN_OPTS") != "0"
    return "bfloat16" if native else "float32"
