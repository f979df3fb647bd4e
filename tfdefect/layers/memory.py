"""How far features lie from those of known pictures."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

_MOST_CELLS = 20_000  # More would change little, and slow the fit.


@keras.saving.register_keras_serializable("tfdefect")
class NearestMemory(keras.layers.Layer):
    """Features (..., C) to their distance (...) from the nearest of `size` remembered ones.

    Fill it with `learn`; nothing is trained by gradients. With a size of 1 and `whiten`, this is
    the Mahalanobis distance.
    dimensions: so many principal components are kept, at most.
    """

    def __init__(
        self, size: int, dimensions: int = 128, whiten: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.size = size
        self.dimensions = dimensions
        self.whiten = whiten

    def build(self, input_shape: tuple[Any, ...]) -> None:
        channels, kept = input_shape[-1], min(self.dimensions, input_shape[-1])
        shapes = {"mean": (channels,), "axes": (channels, kept), "memory": (kept, self.size)}
        self.mean, self.axes, self.memory = (
            self.add_weight(shape, "zeros", trainable=False, name=name)
            for name, shape in shapes.items()
        )

    def learn(self, features: np.ndarray, seed: int = 0) -> None:
        """features: (N, C)."""
        rng = np.random.default_rng(seed)
        features = features[rng.permutation(len(features))[:_MOST_CELLS]]
        mean, spread = features.mean(0), channel_spread(features)
        standard = (features - mean) / spread
        variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
        kept = slice(None, -self.memory.shape[0] - 1, -1)
        axes = axes[:, kept]
        if self.whiten:
            axes /= np.sqrt(variances[kept] + 0.01 + len(mean) / len(standard))
        self.set_weights([mean, axes / spread[:, None], _covering(standard @ axes, self.size).T])

    def call(self, features: tf.Tensor) -> tf.Tensor:
        memory = self.memory.value
        points = tf.matmul(
            tf.reshape(features, [-1, features.shape[-1]]) - self.mean.value, self.axes.value
        )
        excess = tf.matmul(points, -2 * memory) + tf.reduce_sum(tf.square(memory), 0)
        squares = tf.reduce_sum(tf.square(points), 1) + tf.reduce_min(excess, 1)
        sides = [side or tf.shape(features)[axis] for axis, side in enumerate(features.shape[:-1])]
        return tf.reshape(tf.sqrt(tf.maximum(squares, 0.0)), sides)

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return input_shape[:-1]

    def get_config(self) -> dict[str, Any]:
        options = {"size": self.size, "dimensions": self.dimensions, "whiten": self.whiten}
        return {**super().get_config(), **options}


def _covering(points: np.ndarray, count: int) -> np.ndarray:
    """Farthest points, as in PatchCore, each then moved to the mean of those nearest to it.

    K-means would spend its centres on the common texture, and leave rare but sound places out.
    """
    lengths = np.square(points).sum(1)
    distances, owners = np.full(len(points), np.inf, points.dtype), np.zeros(len(points), int)
    chosen = [0]
    for number in range(count):
        new = lengths - 2 * points @ points[chosen[-1]] + lengths[chosen[-1]]
        owners[new < distances] = number
        distances = np.minimum(distances, new)
        chosen.append(int(distances.argmax()))
    return np.stack(
        [
            points[owners == number].mean(0) if number in owners else points[place]
            for number, place in enumerate(chosen[:-1])
        ]
    )


def peak(distances: tf.Tensor, cells: int = 4) -> tf.Tensor:
    """(B, H, W) to (B,): the mean of the few largest, which is steadier than the one largest."""
    height, width = distances.shape[1:]
    if height and width:
        flat, count = tf.reshape(distances, [-1, height * width]), min(cells, height * width)
    else:
        flat = tf.reshape(distances, [tf.shape(distances)[0], -1])
        count = tf.minimum(cells, tf.shape(flat)[1])
    return tf.reduce_mean(tf.math.top_k(flat, count).values, 1)


def channel_spread(features: np.ndarray) -> np.ndarray:
    """With a floor: a channel that never varied must not make a slight change look enormous."""
    spread = features.reshape(-1, features.shape[-1]).std(0)
    return np.maximum(spread, 0.05 * spread.mean() + 1e-6)
