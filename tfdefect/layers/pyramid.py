"""The parts of a one-stage detector between its backbone and its boxes."""

from typing import Any

import keras
import tensorflow as tf

from tfdefect.layers.shapes import spatial_size


@keras.saving.register_keras_serializable("tfdefect")
class UpsampleAdd(keras.layers.Layer):
    """Adds a map of half the resolution, rounded up, to a finer one: `layer([coarse, fine])`."""

    def call(self, maps: list[tf.Tensor]) -> tf.Tensor:
        coarse, fine = maps
        height, width = spatial_size(fine)
        # Doubling and cropping keeps cells in place; resizing straight to an odd size would not.
        doubled = tf.image.resize(coarse, [2 * side for side in spatial_size(coarse)])
        # tf.slice, as the gradient of [:height, :width] takes a twentieth of a training step.
        return fine + tf.slice(doubled, [0] * 4, [-1, height, width, fine.shape[-1]])

    def compute_output_shape(self, input_shape: list[tuple[Any, ...]]) -> tuple[Any, ...]:
        return input_shape[1]


@keras.saving.register_keras_serializable("tfdefect")
class CellBoxes(keras.layers.Layer):
    """One box a cell: `layer([logits, sides])`, of (B, H, W, K) and (B, H, W, 4).

    Returns, with A = H·W: `logits` and `scores` (B, A, K), `boxes` (B, A, 4) in pixels, and the
    cells' `centres` (B, A, 2). `sides` are logarithms, so one map covers pinholes and patches;
    at zero the box is a square of `typical_side`.
    """

    def __init__(self, stride: int, typical_side: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stride = stride
        self.typical_side = typical_side

    def call(self, maps: list[tf.Tensor]) -> dict[str, tf.Tensor]:
        logits, sides = maps
        height, width = spatial_size(logits)
        x, y = (
            (tf.cast(tf.range(side), tf.float32) + 0.5) * self.stride for side in (width, height)
        )
        centres = tf.reshape(tf.stack(tf.meshgrid(x, y), -1), [-1, 2])
        logits = tf.reshape(logits, [-1, height * width, logits.shape[-1]])
        sides = tf.reshape(sides, [-1, height * width, 4])
        # Distances go down to minus one stride: a hairline may lie beside the cell's centre.
        reach = tf.exp(tf.minimum(sides, 8.0)) * (self.typical_side / 2 + self.stride) - self.stride
        return {
            "logits": logits,
            "scores": tf.sigmoid(logits),
            "boxes": tf.tile(centres, [1, 2]) + reach * tf.constant([-1.0, -1.0, 1.0, 1.0]),
            "centres": centres + tf.zeros_like(sides[..., :2]),
        }

    def compute_output_shape(self, input_shape: list[tuple[Any, ...]]) -> dict[str, Any]:
        batch, height, width, classes = input_shape[0]
        depths = {"logits": classes, "scores": classes, "boxes": 4, "centres": 2}
        cells = height * width if height and width else None
        return {name: (batch, cells, depth) for name, depth in depths.items()}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "stride": self.stride, "typical_side": self.typical_side}
