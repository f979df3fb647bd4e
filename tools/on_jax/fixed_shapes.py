"""XLA needs fixed shapes. Importing this replaces the few functions whose shapes vary."""

import stand_in  # isort: skip

import jax
import jax.numpy as jnp
import numpy as np

from tfdefect.boxes.coding import encode_boxes
from tfdefect.boxes.losses import smooth_l1
from tfdefect.boxes.matching import foremost, match_priors
from tfdefect.boxes.overlap import pairwise_iou
from tfdefect.boxes.suppression import Detections
from tfdefect.layers import two_stage
from tfdefect.tasks import detect

MOST_BOXES = 20


def padded(batch):
    for key in {"boxes", "labels"} & set(batch):
        rows = batch[key][:, :MOST_BOXES]
        margins = [(0, 0), (0, MOST_BOXES - rows.shape[1]), (0, 0)][: rows.ndim]
        batch[key] = np.pad(rows, margins, constant_values=-1)
    return batch


def multibox_loss(outputs, boxes, labels, *, priors):
    matched, classes = match_priors(priors, boxes, labels)
    positive, logits = classes >= 0, outputs["logits"]
    entropy = stand_in.cross_entropy(jax.nn.one_hot(classes + 1, logits.shape[-1]), logits)
    hard = foremost(entropy, ~positive, 3 * jnp.maximum(positive.sum(1, keepdims=True), 1))
    error = smooth_l1(outputs["offsets"] - encode_boxes(matched, priors)).sum(-1)
    total = (entropy * (positive | hard)).sum() + (error * positive).sum()
    return total / jnp.maximum(1, positive.sum())


def suppress(boxes, scores, config):
    """As `boxes.suppression.suppress`. The rule is applied until nothing changes."""
    classes = scores.shape[-1]
    scores, places = jax.lax.top_k(scores.ravel(), min(config.candidates, scores.size))
    boxes, labels = boxes[places // classes], places % classes
    overlap = pairwise_iou(boxes, boxes) * (labels[:, None] == labels)
    beats, strong = jnp.triu(overlap > config.overlap, 1), scores > config.min_score
    _, kept = jax.lax.while_loop(
        lambda pair: (pair[0] != pair[1]).any(),
        lambda pair: (pair[1], strong & ~(beats & pair[1][:, None]).any(0)),
        (~strong, strong),
    )
    if config.vote:
        votes = (overlap >= config.vote) * scores**2
        boxes = jnp.matmul(votes, boxes, precision="highest") / (votes.sum(1)[:, None] + 1e-12)
    scores, at = jax.lax.top_k(scores * kept, config.max_boxes)
    return Detections(boxes[at] * kept[at, None], scores, labels[at], kept[at].sum())


def suppress_each(boxes, scores, config):
    return jax.vmap(lambda *picture: suppress(*picture, config))(boxes, scores)


detect.multibox_loss, two_stage.suppress_each = multibox_loss, suppress_each
