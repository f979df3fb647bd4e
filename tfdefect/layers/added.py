"""Last layers that join a trained model's answer to that of classes added later."""

from typing import Any

import keras
import tensorflow as tf

from tfdefect.layers.pyramid import CellBoxes
from tfdefect.layers.shapes import spatial_size


@keras.saving.register_keras_serializable("tfdefect")
class JoinedClasses(keras.layers.Layer):
    """`layer([cells, logits])`: (B, H, W, old + new) and the old (B, old), to (B, old + new).

    A new class competes, by its strongest cell, with the old ones together. Their odds against
    each other stay as they were.
    """

    def call(self, inputs: list[tf.Tensor]) -> tf.Tensor:
        cells, logits = inputs
        added = tf.reduce_max(cells, [1, 2])[:, logits.shape[-1] :]
        return tf.concat([tf.nn.log_softmax(logits), added], -1)

    def compute_output_shape(self, input_shape: list[tuple[Any, ...]]) -> tuple[Any, ...]:
        return input_shape[0][0], input_shape[0][-1]


@keras.saving.register_keras_serializable("tfdefect")
class JoinedBoxes(CellBoxes):
    """`layer([logits, sides, gate, boxes, scores])` to all `boxes` and `scores`, the old first.

    logits, sides: the new classes' maps. gate: (B, H', W', 1), the logit that a place shows
    something other than what the old detector was trained on. boxes, scores: that detector's.
    odds: multiplies the odds of the new classes' scores, to suit the old ones' threshold.
    """

    def __init__(self, stride: int, typical_side: float, odds: float = 1.0, **kwargs: Any) -> None:
        super().__init__(stride, typical_side, **kwargs)
        self.odds = odds

    def call(self, inputs: list[tf.Tensor]) -> dict[str, tf.Tensor]:
        logits, sides, gate, boxes, scores = inputs
        new = super().call([logits, sides])
        opened = tf.image.resize(tf.sigmoid(gate), spatial_size(logits))
        added = new["scores"] * tf.reshape(opened, [tf.shape(logits)[0], -1, 1])
        added = self.odds * added / (1 + (self.odds - 1) * added)
        rows = [
            tf.pad(scores, [[0, 0], [0, 0], [0, added.shape[-1]]]),
            tf.pad(added, [[0, 0], [0, 0], [scores.shape[-1], 0]]),
        ]
        return {"boxes": tf.concat([boxes, new["boxes"]], 1), "scores": tf.concat(rows, 1)}

    def compute_output_shape(self, input_shape: list[tuple[Any, ...]]) -> dict[str, Any]:
        batch, classes = input_shape[0][0], input_shape[0][-1] + input_shape[-1][-1]
        return {"boxes": (batch, None, 4), "scores": (batch, None, classes)}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "odds": self.odds}
