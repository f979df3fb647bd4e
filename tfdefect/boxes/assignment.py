"""Task-aligned assignment (Feng et al., 2021): which cell learns which box."""

from typing import NamedTuple

import tensorflow as tf

from tfdefect.boxes.overlap import pairwise_iou

# More cells than the paper's 13, and IoU⁴ for its IoU⁶: short runs need the denser signal.
_CELLS_PER_BOX = 20


class Targets(NamedTuple):
    """boxes: (B, A, 4). labels: (B, A). quality: (B, A) in [0, 1], and 0 for background."""

    boxes: tf.Tensor
    labels: tf.Tensor
    quality: tf.Tensor


def assign_aligned(
    scores: tf.Tensor,
    predicted: tf.Tensor,
    centres: tf.Tensor,
    boxes: tf.Tensor,
    labels: tf.Tensor,
    *,
    stride: float,
) -> Targets:
    """Give each box the cells inside it that already score and fit it best.

    scores: (B, A, K). predicted: (B, A, 4). centres: (A, 2).
    boxes: (B, N, 4). labels: (B, N), -1 for padding.
    """
    x1, y1, x2, y2 = tf.unstack(boxes[:, :, None], 4, -1)
    x, y = tf.unstack(centres, 2, -1)

    def within(centre: tf.Tensor, low: tf.Tensor, high: tf.Tensor) -> tf.Tensor:
        # A hairline can slip between all cell centres, so every box reaches at least one row.
        return tf.abs(centre - (low + high) / 2) <= tf.maximum((high - low) / 2, 0.75 * stride)

    inside = within(x, x1, x2) & within(y, y1, y2) & (labels[..., None] >= 0)
    overlap = tf.where(inside, tf.maximum(pairwise_iou(boxes, predicted), 1e-3), 0.0)
    score = tf.gather(tf.transpose(scores, [0, 2, 1]), tf.maximum(labels, 0), batch_dims=1)
    alignment = tf.sqrt(score + 1e-9) * tf.square(tf.square(overlap))
    count = tf.minimum(_CELLS_PER_BOX, tf.shape(centres)[0])
    chosen = inside & (alignment >= tf.math.top_k(alignment, count).values[..., -1:])

    # The best cell of a box aims at the best IoU; the others at less, as they are less aligned.
    best_overlap = tf.reduce_max(tf.where(chosen, overlap, 0.0), -1, keepdims=True)
    best_alignment = tf.reduce_max(alignment, -1, keepdims=True)
    quality = tf.where(chosen, alignment * tf.math.divide_no_nan(best_overlap, best_alignment), 0.0)
    owner = tf.argmax(tf.where(chosen, overlap, 0.0), 1, tf.int32)
    quality = tf.gather(tf.transpose(quality, [0, 2, 1]), owner, batch_dims=2)
    owned = (tf.gather(values, owner, batch_dims=1) for values in (boxes, labels))
    return Targets(*map(tf.stop_gradient, (*owned, quality)))
