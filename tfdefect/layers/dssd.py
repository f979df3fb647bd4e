"""The modules of DSSD (Fu et al., 2017)."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfdefect.boxes.coding import decode_boxes
from tfdefect.boxes.priors import prior_boxes
from tfdefect.layers.conv import ConvNorm
from tfdefect.layers.shapes import spatial_size

Shape = tuple[Any, ...]


def _build_chain(chain: Sequence[keras.layers.Layer], shape: Shape) -> None:
    for layer in chain:
        layer.build(shape)
        shape = layer.compute_output_shape(shape)


@keras.saving.register_keras_serializable("tfdefect")
class DeconvolutionModule(keras.layers.Layer):
    """`layer([deep, lateral])` enlarges the deep map and multiplies it into the lateral one.

    The transposed convolution is 2×2 with stride 2, cropped to the lateral map. With
    `strides=1` it is 3×3 and adds two cells a side instead, for the maps of 1 and 3 cells.
    """

    def __init__(self, filters: int = 512, strides: int = 2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.strides = strides
        self.enlarge = keras.layers.Conv2DTranspose(filters, 2 if strides == 2 else 3, strides)
        self.deep = ConvNorm(filters, 3, activation=None)
        self.lateral_in = ConvNorm(filters, 3)
        self.lateral_out = ConvNorm(filters, 3, activation=None)

    def build(self, input_shape: Sequence[Shape]) -> None:
        _build_chain([self.enlarge, self.deep], input_shape[0])
        _build_chain([self.lateral_in, self.lateral_out], input_shape[1])

    def call(self, maps: Sequence[tf.Tensor], training: bool | None = None) -> tf.Tensor:
        deep, lateral = maps
        height, width = spatial_size(lateral)
        deep = self.deep(self.enlarge(deep)[:, :height, :width], training=training)
        lateral = self.lateral_out(self.lateral_in(lateral, training=training), training=training)
        return tf.nn.relu(deep * lateral)

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return (*input_shape[1][:-1], self.filters)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "filters": self.filters, "strides": self.strides}


@keras.saving.register_keras_serializable("tfdefect")
class PredictionModule(keras.layers.Layer):
    """A residual block of 1×1 convolutions, `width`, `width` and 4·`width` wide, before a head."""

    def __init__(self, width: int = 256, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.branch = [ConvNorm(width), ConvNorm(width), ConvNorm(4 * width, activation=None)]
        self.shortcut = ConvNorm(4 * width, activation=None)

    def build(self, input_shape: Shape) -> None:
        _build_chain(self.branch, input_shape)
        self.shortcut.build(input_shape)

    def call(self, x: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        shortcut = self.shortcut(x, training=training)
        for layer in self.branch:
            x = layer(x, training=training)
        return tf.nn.relu(x + shortcut)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], 4 * self.width)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "width": self.width}


@keras.saving.register_keras_serializable("tfdefect")
class PriorBoxes(keras.layers.Layer):
    """Reads the six heads, each with 4 offsets and `classes` + 1 logits for every prior.

    Returns `offsets` and `boxes` (B, A, 4), `logits` (B, A, classes + 1) with the background
    first, and `scores` (B, A, classes). `ratios` are as `prior_boxes` takes them.
    """

    def __init__(self, classes: int, ratios: Sequence[Sequence[float]], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes = classes
        self.ratios = [list(level) for level in ratios]
        self.priors = prior_boxes(ratios)

    def call(self, heads: Sequence[tf.Tensor]) -> dict[str, tf.Tensor]:
        depth = self.classes + 5
        shapes = ([-1, math.prod(head.shape[1:]) // depth, depth] for head in heads)
        rows = tf.concat(list(map(tf.reshape, heads, shapes)), 1)
        offsets, logits = tf.split(rows, [4, self.classes + 1], -1)
        return {
            "offsets": offsets,
            "logits": logits,
            "boxes": decode_boxes(offsets, tf.constant(self.priors)),
            "scores": tf.nn.softmax(logits)[..., 1:],
        }

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> dict[str, Shape]:
        depths = {"offsets": 4, "logits": self.classes + 1, "boxes": 4, "scores": self.classes}
        return {
            name: (input_shape[0][0], len(self.priors), depth) for name, depth in depths.items()
        }

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "classes": self.classes, "ratios": self.ratios}
