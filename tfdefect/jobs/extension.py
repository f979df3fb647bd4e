"""The three ways in which a trained model learns more classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from scipy.special import logit

from tfdefect.card import Card
from tfdefect.data.samples import Sample
from tfdefect.export.graph import InferenceGraph
from tfdefect.jobs.limits import NATURAL_THRESHOLDS
from tfdefect.jobs.preparing import stepper_for
from tfdefect.models.autoparts import with_classes
from tfdefect.models.extended import extended_classifier, extended_detector
from tfdefect.pipeline.batches import Example, Examples
from tfdefect.pipeline.views import view_examples
from tfdefect.recipe import Recipe
from tfdefect.tasks.autoparts import support_encoder, takes_supports
from tfdefect.tasks.detect import branch_plan
from tfdefect.training.gate import fit_gate
from tfdefect.training.log import RunLog
from tfdefect.training.loop import Loop, Outcome
from tfdefect.training.schedule import Budget

_VIEWED_PIXELS = 12_000_000
_VIEWS = 8  # At a time.
# Against each new class. A classifier's false alarm costs an old verdict; a detector's gate only
# backs up the new detector, and should rather stay open.
_OLD_WEIGHTS = {"classify": 3.0, "detect": 0.3}


@dataclass(frozen=True)
class Extension:
    """graph: the trained model's. card: its card with only the good and the new classes.
    replay: features of its training pictures. deadline: for training, on `time.monotonic`.
    """

    graph: InferenceGraph
    replay: np.ndarray
    card: Card
    train: list[Sample]
    recipe: Recipe
    deadline: float | None

    def learn(self, logs: Path) -> tuple[keras.Model, Outcome]:
        if self.card.task == "detect" and not takes_supports(self.graph.model):
            return self._branch(logs)
        model = self._cells() if self.card.task == "classify" else self._supports()
        return model, Outcome(0, len(self.train), 0.0, 0)

    def _supports(self) -> keras.Model:
        old = self.graph.model
        added = support_encoder(old, self.card, self.train)(self.card.defects)
        supports = np.concatenate([old.layers[-1].supports.numpy(), added])
        model = with_classes(old, len(supports))
        model.layers[-1].supports.assign(supports)
        return model

    def _cells(self) -> keras.Model:
        card, config = self.card, self.recipe.train
        augment = config.augment.model_copy(update={"whole": True})
        config = config.model_copy(update={"augment": augment, "balance": 1.0})
        seen = list(self._features(view_examples(self.train, card, config)))
        labels = np.concatenate([batch["label"] for batch, _ in seen])
        bags = np.concatenate([maps.reshape(len(maps), -1, maps.shape[-1]) for _, maps in seen])
        groups, classes = [(self.replay, _OLD_WEIGHTS["classify"])], [0]
        for label in np.unique(labels):
            name = card.classes[label]
            groups.append((bags[labels == label], 1.0))
            classes.append(0 if name == card.good else 1 + card.defects.index(name))
        kernel, bias = fit_gate(groups, classes)
        return extended_classifier(self.graph.model, (kernel, bias + self._shift_for("classify")))

    def _branch(self, logs: Path) -> tuple[keras.Model, Outcome]:
        config = self.recipe.train
        fixed = self.graph.model.input.shape[1] is not None
        plan, stepper = stepper_for(
            lambda: branch_plan(self.recipe, self.card, self.train, whole=fixed), config
        )
        assert stepper and plan.course
        boxed = [_boxed_cells(*each) for each in self._features(plan.course.examples)]
        old = self.replay.reshape(-1, 1, self.replay.shape[-1])
        gate = fit_gate([(old, _OLD_WEIGHTS["detect"]), (np.concatenate(boxed), 1.0)], [0, 1])

        steps = config.steps or (None if self.deadline else plan.course.steps)
        with RunLog(logs) as log:
            loop = Loop(
                stepper,
                config,
                Budget(steps, self.deadline),
                epoch_size=len(self.train),
                validation=None,
                log=log,
            )
            outcome = loop.run()
        odds = float(np.exp(self._shift_for("few_shot")))
        return extended_detector(self.graph.model, plan.model, gate, odds), outcome

    def _shift_for(self, task: str) -> float:
        """The threshold stays the old classes', so the new ones' logits move to suit it."""
        return logit(np.clip(self.card.threshold, 0.02, 0.999)) - logit(NATURAL_THRESHOLDS[task])

    def _features(self, examples: Examples) -> Iterator[tuple[Example, np.ndarray]]:
        """Batches of examples, with the trained model's features of them."""
        body = keras.Model(self.graph.body.input, self.graph.body.output["features"])
        features = tf.function(lambda pixels: body(tf.cast(pixels, tf.float32)), autograph=False)
        pixels = np.prod(examples.batch([0])["pixels"].shape[1:3])
        count = np.clip(_VIEWED_PIXELS // pixels, min(200, len(self.train)), 200)
        for start in range(0, count, _VIEWS):
            batch = examples.batch(range(start, start + _VIEWS))
            yield batch, features(batch["pixels"]).numpy()


def _boxed_cells(batch: Example, maps: np.ndarray) -> np.ndarray:
    """(N, 1, C): the features of the cells whose centres lie in a box, or nearest to it."""
    cell = np.divide(batch["pixels"].shape[2:0:-1], maps.shape[2:0:-1])
    centres = (np.indices(maps.shape[1:3])[::-1].transpose(1, 2, 0) + 0.5) * cell
    low, high = np.split(batch["boxes"][:, :, None, None], 2, -1)
    near = np.abs(centres - (low + high) / 2) <= np.maximum(high - low, cell) / 2
    return maps[(near.all(-1) & (batch["labels"] >= 0)[..., None, None]).any(1)][:, None]
