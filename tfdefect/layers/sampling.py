"""Reading a feature map between its cells."""

import tensorflow as tf

from tfdefect.layers.shapes import spatial_size


def bilinear_sample(maps: tf.Tensor, y: tf.Tensor, x: tf.Tensor, groups: int = 1) -> tf.Tensor:
    """`maps` (B, H, W, C) at the float32 cell coordinates `y` and `x`; beyond the edge is zero.

    y, x: (B, N · groups). Each group of C / groups channels has its own coordinates.
    Returns (B, N, C).
    """
    (height, width), channels = spatial_size(maps), maps.shape[-1]
    batch = maps.shape[0] or tf.shape(maps)[0]
    # With a margin of zeros, no corner needs a test for being outside.
    padded = tf.pad(maps, [[0, 0], [1, 2], [1, 2], [0, 0]])
    rows = tf.reshape(padded, [-1, channels // groups])
    y = tf.minimum(tf.maximum(y, -1.0), tf.cast(height, tf.float32))
    x = tf.minimum(tf.maximum(x, -1.0), tf.cast(width, tf.float32))
    top, left = tf.floor(y), tf.floor(x)
    down, right = (tf.cast(tf.reshape(each, [-1, 1]), maps.dtype) for each in (y - top, x - left))

    pitch = width + 3
    origins = (tf.range(batch)[:, None] * (height + 3) + 1) * pitch + 1
    corner = tf.cast(top, tf.int32) * pitch + tf.cast(left, tf.int32) + origins
    if groups > 1:
        corner = tf.reshape(corner * groups, [-1, groups]) + tf.range(groups)
    corner = tf.reshape(corner, [-1])

    def along(start: int | tf.Tensor) -> tf.Tensor:
        first, second = (tf.gather(rows, corner + (start + step) * groups) for step in (0, 1))
        return first + right * (second - first)

    upper = along(0)
    return tf.reshape(upper + down * (along(pitch) - upper), [batch, -1, channels])
