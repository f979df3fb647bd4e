"""How far features lie from those that good parts have at the same place (Defard et al., 2021)."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfdefect.layers.memory import channel_spread

_SHARED_SPREAD = 0.1  # Every place is allowed this share of the variance that all have on average.


@keras.saving.register_keras_serializable("tfdefect")
class PlaceGaussians(keras.layers.Layer):
    """Features (B, H, W, C) of a fixed size to their Mahalanobis distance (B, H, W).

    Fill it with `learn`; nothing is trained by gradients.
    dimensions: so many principal components are kept, at most.
    rank: a place has its own variance in so many directions, and one for all the others.
    """

    def __init__(self, dimensions: int = 96, rank: int = 32, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dimensions = dimensions
        self.rank = rank

    def build(self, input_shape: tuple[Any, ...]) -> None:
        _, height, width, channels = input_shape
        places, kept = height * width, min(self.dimensions, channels)
        shapes = {
            "mean": (height, width, channels),
            "axes": (channels, kept),
            "precision": (places,),
            "leeway": (places, kept, min(self.rank, kept - 1)),
        }
        self.mean, self.axes, self.precision, self.leeway = (
            self.add_weight(shape, "zeros", trainable=False, name=name)
            for name, shape in shapes.items()
        )

    def learn(self, maps: np.ndarray) -> None:
        """maps: (N, H, W, C), of good parts."""
        (places, kept, rank), mean = self.leeway.shape, maps.mean(0)
        spread = channel_spread(maps)
        changes = ((maps - mean) / spread).reshape(-1, len(spread))
        variances, axes = np.linalg.eigh(changes.T @ changes / len(changes))
        axes = (axes / np.sqrt(variances.clip(0) + 1e-3 * variances.mean() + 1e-6))[:, -kept:]

        by_place = (changes @ axes).reshape(len(maps), places, kept).swapaxes(0, 1)
        variances, directions = np.linalg.eigh(by_place.swapaxes(1, 2) @ by_place / len(maps))
        precision = 1 / (variances[:, :-rank].mean(1, keepdims=True) + _SHARED_SPREAD)
        excused = (precision - 1 / (variances[:, -rank:] + _SHARED_SPREAD)).clip(0)
        leeway = directions[..., -rank:] * np.sqrt(excused)[:, None]
        self.set_weights([mean, axes / spread[:, None], precision[:, 0], leeway])

    def call(self, maps: tf.Tensor) -> tf.Tensor:
        changes = tf.reshape(maps - self.mean.value, [-1, maps.shape[-1]])
        points = tf.reshape(tf.matmul(changes, self.axes.value), [-1, *self.leeway.shape[:2]])
        excused = tf.matmul(tf.transpose(points, [1, 0, 2]), self.leeway.value)
        squares = self.precision.value * tf.reduce_sum(tf.square(points), -1)
        squares -= tf.transpose(tf.reduce_sum(tf.square(excused), -1))
        return tf.reshape(tf.sqrt(tf.nn.relu(squares)), [-1, *maps.shape[1:3]])

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return input_shape[:-1]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "dimensions": self.dimensions, "rank": self.rank}
