"""Deformable convolution (Dai et al., 2017), with the modulation of Zhu et al. (2019)."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfdefect.layers.conv import ConvNorm
from tfdefect.layers.sampling import bilinear_sample
from tfdefect.layers.shapes import spatial_size

Pair = tuple[int, int]


def deformable_conv(
    x: tf.Tensor,
    kernel: tf.Tensor,
    offsets: tf.Tensor,
    mask: tf.Tensor | None = None,
    *,
    strides: Pair = (1, 1),
    margins: Pair = (0, 0),
    dilation: Pair = (1, 1),
) -> tf.Tensor:
    """x: (B, H, W, C). kernel: (kh, kw, C, F). Returns (B, H', W', F).

    offsets: (B, H', W', G · kh · kw · 2), by group, then row-major tap, then (dy, dx).
    mask: (B, H', W', G · kh · kw), which multiplies what each tap reads.
    """
    *sides, channels, filters = kernel.shape
    taps, (height, width) = sides[0] * sides[1], spatial_size(offsets)
    groups, batch = offsets.shape[-1] // (2 * taps), x.shape[0] or tf.shape(x)[0]

    def by_tap(values: tf.Tensor) -> tf.Tensor:
        values = tf.transpose(tf.reshape(values, [-1, groups, taps]), [0, 2, 1])
        return tf.reshape(values, [batch, height, width, taps * groups])

    shifts = tf.unstack(tf.reshape(tf.cast(offsets, tf.float32), [-1, 2]), axis=1)
    places = []
    for axis, (length, shape) in enumerate(((height, [-1, 1, 1]), (width, [1, -1, 1]))):
        reach = np.indices(sides)[axis].repeat(groups) * dilation[axis] - margins[axis]
        cells = tf.reshape(tf.cast(tf.range(length) * strides[axis], tf.float32), shape)
        places.append(tf.reshape(by_tap(shifts[axis]) + (cells + reach), [batch, -1]))
    columns = bilinear_sample(x, places[0], places[1], groups)
    if mask is not None:
        weights = tf.reshape(by_tap(tf.cast(mask, x.dtype)), [-1, 1])
        columns = tf.reshape(columns, [-1, channels // groups]) * weights
    kernel = tf.reshape(tf.cast(kernel, x.dtype), [-1, filters])
    y = tf.matmul(tf.reshape(columns, [-1, taps * channels]), kernel)
    return tf.reshape(y, [batch, height, width, filters])


def _predict(
    x: tf.Tensor, kernel: Any, bias: Any, strides: Pair, margins: Pair, dilation: Pair
) -> tf.Tensor:
    """The offsets' own convolution, which has the geometry of the one that it bends."""
    x = tf.pad(x, [[0, 0], [margins[0]] * 2, [margins[1]] * 2, [0, 0]])
    kernel, (rows, columns) = tf.cast(kernel, x.dtype), strides
    if dilation == (1, 1):
        y = tf.nn.conv2d(x, kernel, [1, rows, columns, 1], "VALID")
    else:  # TensorFlow's CPU kernels do not combine strides with dilation.
        y = tf.nn.convolution(x, kernel, padding="VALID", dilations=dilation)[:, ::rows, ::columns]
    return tf.cast(y, tf.float32) + bias


def _pair(value: int | Pair) -> Pair:
    first, second = (value, value) if isinstance(value, int) else value
    return first, second


@keras.saving.register_keras_serializable("tfdefect")
class DeformableConv2D(keras.layers.Layer):
    """A convolution of (B, H, W, C) whose taps move, by offsets that differ from cell to cell.

    `layer(x)` learns the offsets, starting as a plain convolution. `layer([x, offsets])` and
    `layer([x, offsets, mask])` take them as `deformable_conv` describes, in torchvision's order.

    padding: `same` pads equally on both sides at any stride, as PyTorch does; or `valid`.
    offset_groups: so many equal groups of input channels each have their own offsets.
    modulated: also learn a weight in (0, 2) for each tap, starting at 1.
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int | Pair = 3,
        strides: int | Pair = 1,
        padding: str = "same",
        *,
        dilation_rate: int | Pair = 1,
        offset_groups: int = 1,
        modulated: bool = False,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.autocast = False  # Half precision is too coarse for offsets that are passed in.
        self.filters = filters
        self.kernel_size = _pair(kernel_size)
        self.strides = _pair(strides)
        self.padding = padding
        self.dilation_rate = _pair(dilation_rate)
        self.offset_groups = offset_groups
        self.modulated = modulated
        self.activation = keras.activations.get(activation)
        self.use_bias = use_bias
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self._spans = np.multiply(self.dilation_rate, np.subtract(self.kernel_size, 1)).tolist()
        if padding not in ("same", "valid") or (padding == "same" and any(np.mod(self._spans, 2))):
            raise ValueError('padding must be "valid", or "same" with a kernel of odd extent')
        self._margins = _pair([span // 2 * (padding == "same") for span in self._spans])  # type: ignore[arg-type]
        self._moves = offset_groups * self.kernel_size[0] * self.kernel_size[1]

    def build(self, input_shape: Any) -> None:
        shape, *given = _shapes(input_shape)
        if shape[-1] % self.offset_groups:
            raise ValueError(f"{shape[-1]} channels do not make {self.offset_groups} equal groups")
        cells = self.compute_output_shape(shape)[1:3]
        for found, depth in zip(given, (2 * self._moves, self._moves), strict=False):
            wanted = (*cells, depth)
            if any(a and b and a != b for a, b in zip(found[1:], wanted, strict=True)):
                raise ValueError(f"offsets or mask have the shape {found[1:]}, not {wanted}")

        def weight(name: str, shape: tuple[int, ...], start: Any = "zeros") -> Any:
            return self.add_weight(shape, start, name=name, autocast=False)

        field = (*self.kernel_size, shape[-1])
        self.kernel = weight("kernel", (*field, self.filters), self.kernel_initializer)
        self.bias = weight("bias", (self.filters,)) if self.use_bias else None
        if not given:
            depth = (2 + self.modulated) * self._moves
            self.offset_kernel = weight("offset_kernel", (*field, depth))
            self.offset_bias = weight("offset_bias", (depth,))

    def call(self, inputs: Any) -> tf.Tensor:
        x, *given = inputs if isinstance(inputs, list | tuple) else [inputs]
        x = tf.cast(x, self.compute_dtype)
        geometry: dict[str, Any] = {
            "strides": self.strides,
            "margins": self._margins,
            "dilation": self.dilation_rate,
        }
        if not given:
            given = [_predict(x, self.offset_kernel.value, self.offset_bias.value, **geometry)]
            if self.modulated:
                offsets, logits = tf.split(given[0], [2 * self._moves, self._moves], -1)
                given = [offsets, 2 * tf.sigmoid(logits)]
        y = deformable_conv(x, self.kernel.value, *given, **geometry)
        if self.bias is not None:
            y = tf.nn.bias_add(y, tf.cast(self.bias.value, y.dtype))
        return self.activation(y)

    def compute_output_shape(self, input_shape: Any) -> tuple[Any, ...]:
        batch, *sides, _ = _shapes(input_shape)[0]
        geometry = zip(sides, self._margins, self._spans, self.strides, strict=True)
        cells = [side and (side + 2 * pad - span - 1) // by + 1 for side, pad, span, by in geometry]
        return (batch, *cells, self.filters)

    def get_config(self) -> dict[str, Any]:
        names = "filters kernel_size strides padding dilation_rate offset_groups modulated use_bias"
        return {
            **super().get_config(),
            **{name: getattr(self, name) for name in names.split()},
            "activation": keras.activations.serialize(self.activation),
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
        }


def _shapes(input_shape: Any) -> list[Any]:
    return list(input_shape) if isinstance(input_shape[0], list | tuple) else [input_shape]


@keras.saving.register_keras_serializable("tfdefect")
class DeformableConvNorm(ConvNorm):
    """A `ConvNorm` with learnt offsets. They start at zero, so pretrained kernels fit it."""

    def build(self, input_shape: tuple[Any, ...]) -> None:
        super().build(input_shape)
        side, options = self.kernel_size, {"initializer": "zeros", "autocast": False}
        shape = (side, side, input_shape[-1], 2 * side * side)
        self.offset_kernel = self.add_weight(shape, name="offset_kernel", **options)
        self.offset_bias = self.add_weight(shape[-1:], name="offset_bias", **options)

    def _convolve(self, x: tf.Tensor, kernel: tf.Tensor, training: bool) -> tf.Tensor:
        sizes = {"strides": self.strides, "margins": self._margin, "dilation": self.dilation}
        geometry = {name: _pair(size) for name, size in sizes.items()}
        offsets = _predict(x, self.offset_kernel.value, self.offset_bias.value, **geometry)
        # CPUs emulate element-wise bfloat16, of which sampling is made.
        y = deformable_conv(tf.cast(x, tf.float32), kernel, offsets, **geometry)
        return tf.cast(y, x.dtype)
