"""The one inference graph: from pixels to the verdict. Runs and all exports execute it."""

from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfdefect.boxes.regions import region_boxes
from tfdefect.boxes.suppression import suppress_each
from tfdefect.card import Card
from tfdefect.export.alignment import align
from tfdefect.export.familiarity import Familiarity
from tfdefect.layers import JoinedClasses
from tfdefect.layers.memory import peak
from tfdefect.layers.tap import tapped
from tfdefect.results import VERDICTS

Outputs = dict[str, tf.Tensor]
DESCRIPTIONS = ("places", "whole", "levels")

_REGION_SHARE = 0.9  # Of an anomaly's peak distance: where its box ends.


class _Reading(NamedTuple):
    """score: (B,). defect: (B,), the likeliest of `card.defects`."""

    score: tf.Tensor
    defect: tf.Tensor
    details: Outputs


class InferenceGraph:
    """Call it with raw levels, (B, H, W, C). Every output has the batch as its first dimension.

    verdict: indexes `VERDICTS`. label: indexes `card.classes`, or is -1. score: in [0, 1].
    readings: the score and the novelties, which are held against `card.limits`.
    Classifiers add `probabilities` and `heat`; detectors `boxes`, `box_scores`, `box_labels` and
    `count`; anomaly models those and `heat`.
    """

    def __init__(self, model: keras.Model, card: Card) -> None:
        self.model = model
        self.card = card
        taps = tapped(model)
        # Every model ends with the one layer that decodes its last maps.
        self._decoder = model.layers[-1]
        last = {
            f"map{place}": each for place, each in enumerate(tf.nest.flatten(self._decoder.input))
        }
        self.body = keras.Model(model.input, {**last, "features": taps["features"]})
        self._map_names, self._has_heat = list(last), "heat" in taps
        self.familiarity = Familiarity(taps["features"].shape[-1], card)
        # A variable, so that choosing them does not cost another trace.
        self.limits = tf.Variable(card.limits, trainable=False, dtype=tf.float32)
        self._read = {"classify": self._classes, "anomaly": self._anomalies}.get(
            card.task, self._detections
        )

    @property
    def own_variables(self) -> list[tf.Variable]:
        """Those that are not the network's."""
        return [self.limits, *self.familiarity.variables]

    def function(
        self,
        batch: int | None,
        size: tuple[int | None, int | None],
        *,
        frozen: bool = False,
        **options: Any,
    ) -> Any:
        """A `tf.function` of `card.inputs` at that shape.

        frozen: the network's present weights become constants, which are folded and laid out once.
        """
        card = self.card
        shape, dtype = (batch, *size, card.channels), options.pop("dtype", card.dtype)
        specs = [tf.TensorSpec(shape, dtype, name) for name in card.inputs]
        constants = [(weight, weight.numpy()) for weight in self.model.weights] if frozen else []

        def inspect(*inputs: tf.Tensor) -> Outputs:
            with keras.StatelessScope(constants):
                return self(*inputs, **options)

        return tf.function(inspect, specs, autograph=False)

    def __call__(
        self, pixels: tf.Tensor, reference: tf.Tensor | None = None, *, describe: bool = False
    ) -> Outputs:
        """describe: add the `DESCRIPTIONS` from which memories learn."""
        seen = tf.cast(pixels, tf.float32)
        if reference is not None:
            seen = tf.concat([seen, align(tf.cast(reference, tf.float32), seen)], -1)
        return self.decode(pixels, self.body(seen, training=False), describe=describe)

    def decode(self, pixels: tf.Tensor, maps: Outputs, *, describe: bool = False) -> Outputs:
        """maps: the outputs of `body`, which is the part that can run in integers."""
        last = [maps[name] for name in self._map_names]
        answer = self._decoder(tf.nest.pack_sequence_as(self._decoder.input, last))
        outputs = {"answer": answer, **({"heat": last[0]} if self._has_heat else {})}
        score, defect, details = self._read(outputs)
        descriptions = self.familiarity.describe(pixels, maps["features"])
        novelty = self.familiarity.novelty(descriptions) if self.card.review else []
        readings = tf.stack([score, *novelty], 1)
        if describe:
            details |= dict(zip(DESCRIPTIONS, descriptions, strict=True))
        return {**self._verdict(readings, defect), "score": score, "readings": readings, **details}

    def _verdict(self, readings: tf.Tensor, defect: tf.Tensor) -> Outputs:
        card = self.card
        # Written so that a reading which is not a number is beyond its limit.
        sound, *familiar = tf.unstack(tf.cast(readings < self.limits, tf.int32), axis=1)
        sound *= int(card.good is not None)
        review = tf.zeros_like(sound)
        if familiar:
            place, scene = familiar[0], familiar[1] * familiar[2]
            # A box can be checked by eye. A class, named for a picture of something else, misleads.
            # But the review has not seen added classes, and would find them all foreign.
            doubted = not card.suppression and not isinstance(self._decoder, JoinedClasses)
            review = sound * (1 - place * scene) + (1 - sound) * (1 - scene) * int(doubted)
        passes, fails = sound * (1 - review), (1 - sound) * (1 - review)
        good = card.classes.index(card.good) if card.good else 0
        return {
            "verdict": fails * VERDICTS.index("fail") + review * VERDICTS.index("review"),
            "label": passes * good + fails * self._class_of(defect) - review,
        }

    def _class_of(self, defect: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._defect_classes(), defect)

    def _defect_classes(self) -> list[int]:
        return [self.card.classes.index(name) for name in self.card.defects]

    def _classes(self, outputs: dict[str, Any]) -> _Reading:
        card, probabilities = self.card, tf.nn.softmax(outputs["answer"])
        defects = tf.gather(probabilities, self._defect_classes(), axis=1)
        # Of a picture's many windows, only one that names its defect may decide.
        score = (tf.reduce_max if card.searches else tf.reduce_sum)(defects, 1)
        details = {"probabilities": probabilities}
        if "heat" in outputs:
            counted = np.array([name != card.good for name in card.classes], np.float32)
            weights = counted if card.good else probabilities[:, None, None]
            details["heat"] = tf.reduce_sum(tf.nn.softmax(outputs["heat"]) * weights, -1)
        return _Reading(tf.clip_by_value(score, 0, 1), tf.argmax(defects, 1, tf.int32), details)

    def _detections(self, outputs: dict[str, Any]) -> _Reading:
        boxes, scores = outputs["answer"]["boxes"], outputs["answer"]["scores"]
        by_class = tf.reduce_max(scores, 1)
        defect = tf.argmax(by_class, 1, tf.int32)
        return _Reading(tf.reduce_max(by_class, 1), defect, self._suppressed(boxes, scores))

    def _anomalies(self, outputs: dict[str, Any]) -> _Reading:
        distances = outputs["answer"]
        highest = peak(distances)
        heat, score = anomaly_score(distances), anomaly_score(highest)
        inside = distances >= _REGION_SHARE * highest[:, None, None]
        boxes, scores = region_boxes(heat, inside, self.card.size)
        found = self._suppressed(boxes, tf.minimum(scores, score[:, None])[..., None])
        return _Reading(score, tf.zeros_like(score, tf.int32), {**found, "heat": heat})

    def _suppressed(self, boxes: tf.Tensor, scores: tf.Tensor) -> Outputs:
        config = self.card.suppression
        assert config is not None
        found = suppress_each(boxes, scores, config)
        return {
            "boxes": found.boxes,
            "box_scores": found.scores,
            "box_labels": self._class_of(found.labels),
            "count": found.count,
        }


def anomaly_score(distance: Any) -> Any:
    """Into [0, 1], with a distance of 1 at a half."""
    power = tf.square(tf.square(distance))
    return power / (1 + power)
