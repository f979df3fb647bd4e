"""A linear judge of cells, which tells new classes from all that a model has seen before."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from tfdefect.layers.memory import channel_spread

_STEPS = 200
_DECAY = 0.02


def fit_gate(
    groups: Sequence[tuple[np.ndarray, float]], classes: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel (C, K) and bias (K,) of K new classes' logits, against 0 for the old ones.

    groups: bags of cells (N, M, C), each judged by its strongest cell, and the group's weight.
    classes: of each group; 0 is old, which the first group must be.
    """
    known = groups[0][0].reshape(-1, groups[0][0].shape[-1]).astype(np.float32)
    mean, spread = known.mean(0), channel_spread(known)
    standard = [tf.constant((bags - mean) / spread, tf.float32) for bags, _ in groups]
    # From zero all cells tie, so the first step follows the difference of the groups' means.
    weights = [tf.Variable(tf.zeros(shape)) for shape in ((len(mean), max(classes)), max(classes))]
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.05, _STEPS))

    @tf.function(autograph=False)
    def step() -> None:
        kernel, bias = weights
        loss = _DECAY * tf.nn.l2_loss(kernel)
        for bags, (_, weight), label in zip(standard, groups, classes, strict=True):
            logits = tf.pad(
                tf.reduce_max(tf.tensordot(bags, kernel, 1), 1) + bias, [[0, 0], [1, 0]]
            )
            loss -= weight * tf.reduce_mean(tf.nn.log_softmax(logits)[:, label])
        optimizer.apply(tf.gradients(loss, weights), weights)

    optimizer.build(weights)
    for _ in range(_STEPS):
        step()
    kernel = weights[0].numpy() / spread[:, None]
    return kernel, weights[1].numpy() - mean @ kernel
