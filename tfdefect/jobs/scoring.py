"""Runs a model on labelled pictures and measures it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tfdefect.card import ANOMALY, Card
from tfdefect.data.samples import Sample
from tfdefect.evaluation.metrics import measure
from tfdefect.results import Result
from tfdefect.runtime.inspector import Inspector, Pair


def pairs_of(samples: list[Sample], card: Card) -> Iterator[Pair]:
    return ((sample.path, sample.reference if card.references else None) for sample in samples)


def inspect_samples(inspector: Inspector, samples: list[Sample]) -> list[Result]:
    """With the weakest boxes too, which average precision needs, and heat for the report."""
    return list(inspector.stream(pairs_of(samples, inspector.card), min_score=0, heat=True))


def readings_of(inspector: Inspector, samples: list[Sample]) -> np.ndarray:
    """(N, len(card.limits))."""
    card = inspector.card
    highest = [each.readings(card) for each in inspector.look(pairs_of(samples, card))]
    return np.reshape(highest, (len(samples), len(card.limits)))


def noise_picture(card: Card, seed: int = 0) -> np.ndarray:
    """With the training pictures' levels, at the size that the model reads in one pass."""
    shape = (*(round(side / (card.scale or 1)) for side in card.size), card.channels)
    noise = np.random.default_rng(seed).normal(card.pixel_mean, card.pixel_std, shape)
    return noise.clip(0, 2**card.bits - 1).astype(card.dtype)


def as_anomalies(samples: list[Sample], card: Card) -> list[Sample]:
    """An anomaly model knows defects by one name."""
    if card.task != "anomaly":
        return samples
    return [each if each.label == card.good else replace(each, label=ANOMALY) for each in samples]


def metrics_of(
    card: Card, samples: list[Sample], results: list[Result], split: str, *, boxed: bool
) -> dict[str, Any]:
    boxes = boxed and card.task == "detect"
    return {
        "task": card.task,
        "split": split,
        "threshold": card.threshold,
        **measure(samples, results, classes=card.classes, good=card.good, boxes=boxes),
    }


def thinned(samples: list[Sample], most: int) -> list[Sample]:
    """At most `most` of them, evenly spread over each class."""
    if len(samples) <= most:
        return samples
    by_class = sorted(samples, key=lambda sample: sample.label)
    return [by_class[number * len(samples) // most] for number in range(most)]
