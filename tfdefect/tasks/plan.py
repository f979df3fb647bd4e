"""What a task hands to the training loop, and the part of it that all tasks work out alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfdefect.card import GOLDEN_FILE, NOVELTIES, Card
from tfdefect.data.images import read_image
from tfdefect.data.samples import Dataset, Sample
from tfdefect.errors import DefectError
from tfdefect.models import Pixels
from tfdefect.pipeline.batches import Examples
from tfdefect.pixels import fit
from tfdefect.recipe import Recipe
from tfdefect.results import Result
from tfdefect.training.step import Loss

_BATCH_PIXELS = 16 * 384 * 384  # Keeps training within 3 GB.
_SURVEY_PIXELS = 30_000_000
_SMALLEST_SIDE = 128
_THINNEST_SIDE = 64


@dataclass(frozen=True)
class Course:
    """steps: how long to train if the recipe sets no limit.
    score: how good results on validation pictures are; it picks the checkpoint.
    forward: what the loss gets from a batch's pixels, if not the model's outputs.
    """

    loss: Loss
    examples: Examples
    batch: int
    steps: int
    score: Callable[[list[Sample], list[Result], Card], float]
    forward: Callable[[tf.Tensor], Any] | None = None


@dataclass(frozen=True)
class Plan:
    """course: None for a model that takes no gradient steps.
    settle: brings up to date what the model derives from its weights, before it is used.
    """

    card: Card
    model: keras.Model
    course: Course | None = None
    settle: Callable[[], object] = lambda: None


def base_card(recipe: Recipe, dataset: Dataset, size: tuple[int, int]) -> Card:
    """Channels, depth and scaling as the training pictures have them."""
    train = dataset.part("train")
    card = Card(
        task=recipe.gives,
        classes=dataset.classes,
        good=dataset.good,
        size=size,
        channels=3 if any(sample.colour for sample in train) else 1,
        bits=train[0].bits,
        pixel_mean=0.0,
        pixel_std=1.0,
        review=(np.inf,) * NOVELTIES if recipe.decision.review else None,
        synthetic=dataset.synthetic,
    )
    mean, std = _levels(train, replace(card, scale=1.0))
    if references := recipe.data.references:
        card = replace(card, references=references.name if references.is_dir() else GOLDEN_FILE)
    return replace(card, pixel_mean=mean, pixel_std=std)


def _levels(samples: Sequence[Sample], card: Card) -> tuple[float, float]:
    count = int(np.clip(_SURVEY_PIXELS // np.prod(median_size(samples)), 4, 64))
    spread = samples[:: max(1, len(samples) // count)]
    levels = np.concatenate(
        [fit(read_image(each.path), card, each.path)[::3, ::3].ravel() for each in spread]
    )
    return round(float(levels.mean()), 2), round(max(1.0, float(levels.std())), 2)


def median_size(samples: Sequence[Sample]) -> np.ndarray:
    return np.median([sample.size for sample in samples], axis=0)


def requested_size(recipe: Recipe) -> tuple[int, int] | None:
    size = recipe.model.size
    return (size, size) if isinstance(size, int) else size


def input_size(samples: Sequence[Sample], largest: int = 288) -> tuple[int, int]:
    """For models that see whole pictures: the pictures' own shape and, if moderate, size.

    Small pictures grow, as the backbone has a stride of 32. Beyond `largest` they shrink by only
    the root of their excess: a finer camera was usually chosen because the flaws are finer. Where
    sizes vary, the larger ones count, since stretching loses nothing and shrinking does.
    """
    native = np.percentile([sample.size for sample in samples], 80, axis=0)
    side = np.sqrt(native.prod())
    scale = np.sqrt(largest / side) if side > largest else max(1.0, _SMALLEST_SIDE / side)
    sides = np.maximum(native * scale, np.minimum(native, _THINNEST_SIDE))
    height, width = (max(32, 32 * round(side / 32)) for side in sides)
    return height, width


def refuse_references(recipe: Recipe) -> None:
    if recipe.data.references:
        raise DefectError(
            f"{recipe.data.references}: only detectors compare with references. "
            "Use the detect recipe, or remove data.references."
        )


def pixels_of(card: Card) -> Pixels:
    return Pixels(card.channels, card.pixel_mean, card.pixel_std, bool(card.references))


def affordable_batch(batch: int, size: tuple[int, int]) -> int:
    return min(batch, max(2, _BATCH_PIXELS // (size[0] * size[1])))
