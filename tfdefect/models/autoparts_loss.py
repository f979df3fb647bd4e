"""What the few-shot detector learns from an episode, and Faster R-CNN from a picture."""

import numpy as np
import tensorflow as tf

from tfdefect.boxes.coding import encode_boxes
from tfdefect.boxes.losses import focal_loss, smooth_l1
from tfdefect.boxes.matching import foremost, match_anchors
from tfdefect.boxes.overlap import pairwise_iou
from tfdefect.layers import RegionBoxes
from tfdefect.layers.proposals import grid, trial_anchors
from tfdefect.layers.recursive import STRIDES

_ANCHORS_SAMPLED = 256
_PROPOSALS_FOR_EACH_REGION = 3
_BACKGROUND_WEIGHT = 0.1


def episode_loss(
    layer: RegionBoxes, maps: list[tf.Tensor], batch: dict[str, tf.Tensor], regions: int
) -> tf.Tensor:
    """maps: of each episode's query and then its supports. batch: from `episode_examples`."""
    boxes, labels, seed = batch["boxes"], batch["labels"], batch["seed"][0]
    if not layer.compares:
        loss, entropy, positive, negative = _search(layer, maps, None, boxes, labels, seed, regions)
        return loss + _mean(entropy, positive | negative)

    episodes, ways, shots = batch["support_boxes"].shape[:3]
    rows = np.arange(maps[0].shape[0]).reshape(episodes, -1)
    queries, others = rows[:, 0].repeat(ways), rows[:, 1:].ravel()
    supports = layer.pooled(
        [tf.gather(each, others) for each in maps], tf.reshape(batch["support_boxes"], [-1, 1, 4])
    )
    supports = tf.reduce_mean(tf.reshape(supports, [-1, shots, *supports.shape[1:]]), 1)
    boxes, labels = (tf.repeat(each, ways, 0) for each in (boxes, labels))
    sought = tf.where(labels == tf.reshape(batch["sought"], [-1, 1]), 0, -1)
    maps = [tf.gather(each, queries) for each in maps]
    loss, entropy, positive, negative = _search(layer, maps, supports, boxes, sought, seed, regions)
    if ways > 1:  # foreground, hardest background and hardest wrong class as 1:2:1
        found = tf.reduce_sum(tf.cast(positive, tf.int32), 1)[::ways]
        wanted = tf.maximum(found, 1)[:, None] * np.array([2, 1], np.int32)
        negative = foremost(entropy, negative, tf.reshape(wanted, [-1, 1]))
    return loss + _mean(entropy, positive | negative)


def _search(
    layer: RegionBoxes,
    maps: list[tf.Tensor],
    supports: tf.Tensor | None,
    boxes: tf.Tensor,
    labels: tf.Tensor,
    seed: tf.Tensor,
    count: int,
) -> tuple[tf.Tensor, ...]:
    """All losses but the head's cross-entropy; then that, and which regions are of each kind."""
    anchors, real = layer.anchors(maps, supports), labels >= 0
    loss = _anchor_loss(anchors, boxes, real, layer.stds, seed)
    if layer.proposer.guided:
        centres, levels = grid([each.shape for each in maps])
        loss += _location_loss(anchors["location"], boxes, real, centres, levels)
        loss += _shape_loss(anchors["sides"], boxes, real, centres, levels, seed)

    found = layer.proposals(anchors, _PROPOSALS_FOR_EACH_REGION * count, all_cells=True)
    # Every true box is proposed too; under another class's support it is the hardest negative.
    candidates = tf.concat([found.boxes, boxes], 1)
    usable = tf.reduce_all(candidates[..., 2:] > candidates[..., :2] + 1, -1)
    overlap = pairwise_iou(boxes, candidates)
    owner, positive, _ = match_anchors(overlap, real, 0.5, 0.5)
    keys = tf.random.stateless_uniform(tf.shape(positive), seed)
    chosen = foremost(keys, positive & usable, count // 2)
    merit = (
        keys
        + 2 * tf.cast(chosen, tf.float32)
        + tf.cast(tf.reduce_max(overlap, 1) > 0.99, tf.float32)
    )
    wanted = usable & (chosen | ~positive)
    order = tf.math.top_k(tf.where(wanted, merit, -1.0), count).indices
    regions, owner, positive, wanted = (
        tf.gather(each, order, batch_dims=1) for each in (candidates, owner, chosen, wanted)
    )

    judged = layer.judged(maps, regions, supports)
    classes = tf.where(positive, tf.gather(labels, owner, batch_dims=1) + 1, 0)
    entropy = tf.nn.sparse_softmax_cross_entropy_with_logits(classes, judged["logits"])
    targets = encode_boxes(tf.gather(boxes, owner, batch_dims=1), _sound(regions, positive))
    loss += _offset_loss(judged["offsets"] - targets, positive, wanted)
    return loss, entropy, positive, wanted & ~positive


def _anchor_loss(
    anchors: dict[str, tf.Tensor],
    boxes: tf.Tensor,
    real: tf.Tensor,
    stds: tuple[float, float],
    seed: tf.Tensor,
) -> tf.Tensor:
    priors = anchors["anchors"]
    matched, positive, sampled = _sampled(pairwise_iou(boxes, priors), boxes, real, seed)
    targets = tf.cast(positive, tf.float32)
    entropy = tf.nn.sigmoid_cross_entropy_with_logits(targets, anchors["objectness"])
    error = anchors["offsets"] - encode_boxes(matched, priors, stds)
    return _mean(entropy, sampled) + _offset_loss(error, positive, sampled)


def _location_loss(
    logits: tf.Tensor, boxes: tf.Tensor, real: tf.Tensor, centres: np.ndarray, levels: np.ndarray
) -> tf.Tensor:
    low, high = tf.split(boxes[:, :, None], 2, -1)
    extent = tf.sqrt(tf.reduce_prod(tf.maximum(high - low, 1.0), -1))
    home = tf.clip_by_value(tf.round(tf.math.log(extent / 32) / np.log(2)), 0, levels.max())
    apart, half_cell = tf.abs(home - levels), np.take(STRIDES, levels)[:, None] / 2

    def central(share: float, near: tf.Tensor) -> tf.Tensor:
        reach = tf.maximum(share * (high - low) / 2, half_cell)
        inside = tf.reduce_all(tf.abs(centres - (low + high) / 2) <= reach, -1)
        return tf.reduce_any(inside & near & real[..., None], 1)

    positive, ignored = central(0.2, apart == 0), central(0.5, apart <= 1)
    weights = tf.where(positive, 1.0, tf.where(ignored, 0.0, _BACKGROUND_WEIGHT))
    return 200 * tf.reduce_mean(weights * focal_loss(tf.cast(positive, tf.float32), logits))


def _shape_loss(
    sides: tf.Tensor,
    boxes: tf.Tensor,
    real: tf.Tensor,
    centres: np.ndarray,
    levels: np.ndarray,
    seed: tf.Tensor,
) -> tf.Tensor:
    trials = trial_anchors(centres, levels, [2 ** (step / 3) for step in range(3)])
    overlap = pairwise_iou(boxes, trials.swapaxes(0, 1).reshape(-1, 4))
    overlap = tf.reshape(overlap, [boxes.shape[0], -1, trials.shape[1], len(trials)])
    matched, positive, sampled = _sampled(tf.reduce_max(overlap, 2), boxes, real, seed)
    ratio = sides / tf.maximum(matched[..., 2:] - matched[..., :2], 1.0)
    return _offset_loss(1 - tf.minimum(ratio, 1 / ratio), positive, sampled, beta=0.2)


def _sampled(
    overlap: tf.Tensor, boxes: tf.Tensor, real: tf.Tensor, seed: tf.Tensor
) -> tuple[tf.Tensor, ...]:
    """Each anchor's box; a draw of the positive anchors; and that with a draw of negative ones."""
    owner, positive, negative = match_anchors(overlap, real, 0.7, 0.3)
    keys = tf.random.stateless_uniform(tf.shape(positive), seed)
    positive = foremost(keys, positive, _ANCHORS_SAMPLED // 2)
    rest = _ANCHORS_SAMPLED - tf.reduce_sum(tf.cast(positive, tf.int32), 1, keepdims=True)
    return (
        tf.gather(boxes, owner, batch_dims=1),
        positive,
        positive | foremost(keys, negative, rest),
    )


def _sound(boxes: tf.Tensor, used: tf.Tensor) -> tf.Tensor:
    """Unused rows may be empty, and dividing by their sides would spoil the gradient."""
    return tf.where(used[..., None], boxes, [0.0, 0.0, 1.0, 1.0])


def _offset_loss(
    error: tf.Tensor, positive: tf.Tensor, sampled: tf.Tensor, beta: float = 1.0
) -> tf.Tensor:
    return _mean(tf.where(positive, tf.reduce_sum(smooth_l1(error, beta), -1), 0.0), sampled)


def _mean(values: tf.Tensor, chosen: tf.Tensor) -> tf.Tensor:
    weights = tf.cast(chosen, tf.float32)
    return tf.reduce_sum(values * weights) / tf.maximum(tf.reduce_sum(weights), 1.0)
