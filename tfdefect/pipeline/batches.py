"""Examples to `tf.data` batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from tfdefect.cores import usable_cores

Example = dict[str, np.ndarray]


@dataclass(frozen=True)
class Examples:
    """An endless sequence of training examples.

    make: the example at a position, given that position's own random generator. One seed thus
        gives one sequence, however it is shared among threads and devices.
    ragged: the entries whose first dimension varies. Batches pad them with -1.
    """

    make: Callable[[int, np.random.Generator], Example]
    seed: int
    ragged: tuple[str, ...] = ()

    def batch(self, positions: Sequence[int]) -> Example:
        examples = [self.make(at, np.random.default_rng([self.seed, at])) for at in positions]
        return {
            key: (_stack_padded if key in self.ragged else np.stack)([e[key] for e in examples])
            for key in examples[0]
        }


def _stack_padded(arrays: list[np.ndarray]) -> np.ndarray:
    longest = max(1, *map(len, arrays))
    stacked = np.full((len(arrays), longest, *arrays[0].shape[1:]), -1, arrays[0].dtype)
    for row, array in zip(stacked, arrays, strict=True):
        row[: len(array)] = array
    return stacked


def batches(examples: Examples, size: int, start: int = 0, shards: int = 1) -> tf.data.Dataset:
    """Every `shards`-th batch of `size` examples, from number `start` on."""
    first = examples.batch([0])
    types = [tf.as_dtype(array.dtype) for array in first.values()]

    def make(number: np.int64) -> list[np.ndarray]:
        return list(examples.batch(range(number * size, (number + 1) * size)).values())

    def load(number: tf.Tensor) -> dict[str, tf.Tensor]:
        batch = dict(zip(first, tf.numpy_function(make, [number], types), strict=True))
        for key, tensor in batch.items():
            shape = first[key].shape[1:]
            tensor.set_shape((size, None, *shape[1:]) if key in examples.ragged else (size, *shape))
        return batch

    numbers = tf.data.Dataset.range(start, 1 << 40, shards)
    options = tf.data.Options()
    options.autotune.enabled = False  # Its thread naps for up to a minute, and exit waits for it.
    return numbers.map(load, num_parallel_calls=usable_cores()).prefetch(4).with_options(options)
