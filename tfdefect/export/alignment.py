"""Moves a reference onto its picture, inside the graph."""

import tensorflow as tf

from tfdefect.layers.shapes import spatial_size

MAX_SHIFT = 8


def align(reference: tf.Tensor, pixels: tf.Tensor) -> tf.Tensor:
    """`reference`, moved by up to `MAX_SHIFT` whole pixels a side to match `pixels` (B, H, W, C).

    Rows and columns are matched apart, on their mean brightness: 34 trials on a line of numbers
    instead of 289 on the whole picture.
    """
    shifts = tf.constant(sorted(range(-MAX_SHIFT, MAX_SHIFT + 1), key=abs))  # ties stay put
    for axis, length in zip((1, 2), spatial_size(pixels), strict=True):
        sources = tf.clip_by_value(tf.range(length) + shifts[:, None], 0, length - 1)
        wanted, given = (tf.reduce_mean(each, [3 - axis, 3]) for each in (pixels, reference))
        mismatch = tf.gather(given, sources, axis=1) - wanted[:, None]
        # Slopes, so that a difference in lighting does not count.
        cost = tf.reduce_sum(tf.abs(mismatch[..., 1:] - mismatch[..., :-1]), -1)
        best = tf.gather(sources, tf.argmin(cost, 1, tf.int32))
        reference = tf.gather(reference, best, axis=axis, batch_dims=1)
    return tf.ensure_shape(reference, pixels.shape)
