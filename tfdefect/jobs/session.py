"""One training run, within its time: fit, set the limits, test, and save."""

import math
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfdefect.card import CARD_FILE, GOLDEN_FILE
from tfdefect.cluster import workers
from tfdefect.data.images import as_png, read_image
from tfdefect.data.samples import Dataset, Sample
from tfdefect.errors import Interrupted
from tfdefect.evaluation.thresholds import Decision
from tfdefect.export.graph import InferenceGraph
from tfdefect.files import write_atomically
from tfdefect.jobs.figures import rerun, write_figures
from tfdefect.jobs.limits import with_review_limits, with_threshold
from tfdefect.jobs.memories import remember, save_replay, scale_anomalies
from tfdefect.jobs.notes import note
from tfdefect.jobs.preparing import prepare
from tfdefect.jobs.scoring import inspect_samples, readings_of, thinned
from tfdefect.recipe import Recipe
from tfdefect.runtime.engines import graph_engine, save_graph
from tfdefect.runtime.inspector import Inspector
from tfdefect.tasks.plan import Course
from tfdefect.training import devices
from tfdefect.training.checkpoints import Checkpoints
from tfdefect.training.log import RunLog
from tfdefect.training.loop import Loop, Outcome, Validation
from tfdefect.training.schedule import Budget

_MOST_FOR_CHECKPOINTS = 2000  # Validation pictures; more would not change the choice.
_MOST_REMEMBERED = {"classify": 400, "detect": 400, "anomaly": 1500}
# Shares of `minutes`: for each of validation and test, and for the memories.
_SCORING_SHARE = 0.1
_REMEMBERING_SHARES = {"classify": 0.02, "detect": 0.02, "anomaly": 0.3}
_FEWEST_SCORED = 50
_ENOUGH_FOR_REVIEW = 40  # Validation pictures. With fewer, some training pictures help out.


class Session:
    """`started` is when the command began, on `time.monotonic`."""

    def __init__(self, recipe: Recipe, dataset: Dataset, started: float) -> None:
        self._recipe = recipe
        self._dataset = dataset
        self._started = started
        before = time.monotonic()
        self._plan, self._stepper = prepare(recipe, dataset)
        card, references = self._plan.card, recipe.data.references
        self._graph = InferenceGraph(self._plan.model, card)
        self._golden = None
        if references and card.references == GOLDEN_FILE:
            self._golden = read_image(references)
        engine = graph_engine(self._graph, card, learning=True, describe=True)
        self._inspector = Inspector(card, engine, self._golden)
        # Saving and leaving are Python work, like building: a slow machine is slow at both.
        self._closing_seconds = 1.5 + 0.4 * (time.monotonic() - before)
        self._picture_seconds = self._time_one_picture()
        self._val, self._test = map(self._affordable, ("val", "test"))
        most = self._fit_in(_REMEMBERING_SHARES[card.task], 0)
        self._known = thinned(dataset.part("train"), min(most, _MOST_REMEMBERED[card.task]))

    def run(self, folder: Path) -> None:
        """Goes on from the checkpoint in `folder`, if there is one."""
        card = self._plan.card
        scale = f", pictures scaled by {card.scale:.2g}" if card.scale not in (None, 1) else ""
        note(
            f"Training {self._recipe.model.name} at {card.size[1]}×{card.size[0]}{scale} "
            f"on {devices.device_name()}, into {folder}"
        )
        if advice := devices.idle_gpu_advice():
            note(advice)
        checkpoints, validation = Checkpoints(folder), self._validation()
        outcome = self._fit(checkpoints, folder, validation)
        self._plan.settle()
        decision = self._set_limits(folder)

        save_graph(self._graph, folder)
        if self._golden is not None:
            write_atomically(folder / GOLDEN_FILE, as_png(self._golden))
        # After the weights, as it is what makes the folder a model.
        write_atomically(folder / CARD_FILE, self._inspector.card.to_json())
        training = {"device": devices.device_name(), "chosen_on": validation and "val"}
        facts = {"decision": asdict(decision), "training": training | asdict(outcome)}
        write_figures(folder, self._inspector, self._dataset, self._test, facts, rerun(folder))
        checkpoints.clear()

    def assist(self, folder: Path) -> None:
        """Take the same steps as the chief of a cluster, which writes `folder`."""
        with tempfile.TemporaryDirectory() as scratch:
            self._fit(Checkpoints(folder, read_only=True), Path(scratch), None)

    def _fit(self, checkpoints: Checkpoints, logs: Path, validation: Validation | None) -> Outcome:
        if self._stepper is None or self._plan.course is None:
            return Outcome(0, len(self._known), 0.0, 0)
        config, epoch = self._recipe.train, len(self._dataset.part("train"))
        budget = self._budget(self._plan.course, self._stepper.batch, validation)
        with RunLog(logs) as log:
            loop = Loop(
                self._stepper,
                config,
                budget,
                epoch_size=epoch,
                validation=validation,
                log=log,
                checkpoints=checkpoints,
            )
            state = checkpoints.latest()
            for path in checkpoints.damaged:
                note(f"{path}: is damaged, and was passed over.")
            if state:
                note(f"Going on from step {state.facts['step']}.")
                loop.restore(state)
            try:
                return loop.run()
            except tf.errors.OpError as error:
                if workers() == 1:
                    raise
                raise Interrupted(f"Another worker was lost ({type(error).__name__}).") from error

    def _set_limits(self, folder: Path) -> Decision:
        inspector, known, config = self._inspector, self._known, self._recipe.decision
        # A limit on false rejects must be set on pictures that have not set the review's.
        for_review = [] if config.max_false_reject else self._val
        helpers = known[1::4] if len(for_review) < _ENOUGH_FOR_REVIEW else []
        replay = remember(self._graph, inspector, [each for each in known if each not in helpers])
        card = inspector.card
        if card.task == "anomaly":
            good = [each for each in self._val + helpers if each.label == card.good]
            scale_anomalies(self._graph, inspector, thinned(good, 500))
        else:
            save_replay(replay, folder)
        samples = self._val + helpers
        readings, skipped = readings_of(inspector, samples), len(self._val) - len(for_review)
        card = with_review_limits(
            card,
            samples[skipped:] or samples,
            readings[skipped:] if samples[skipped:] else readings,
        )
        inspector.card, decision = with_threshold(
            card, self._val, readings[: len(self._val)], self._recipe
        )
        self._graph.limits.assign(inspector.card.limits)
        return decision

    def _time_one_picture(self) -> float:
        train = self._dataset.part("train")
        count = int(np.clip(2_000_000 // np.prod(train[0].size), 1, 32))
        samples = thinned(train, count)
        inspect_samples(self._inspector, samples[:1])  # warms up
        before = time.monotonic()
        inspect_samples(self._inspector, samples)
        return (time.monotonic() - before) / len(samples)

    def _fit_in(self, share: float, least_seconds: float) -> int:
        """How many pictures can be inspected in that share of the run's time."""
        if (minutes := self._recipe.train.minutes) is None:
            return len(self._dataset.samples)
        seconds = max(least_seconds, share * 60 * minutes)
        return max(_FEWEST_SCORED, int(seconds / self._picture_seconds))

    def _affordable(self, split: str) -> list[Sample]:
        samples, most = self._dataset.part(split), self._fit_in(_SCORING_SHARE, 10)
        if len(samples) > most:
            note(f"To end in time, only {most} of the {len(samples)} {split} pictures are scored.")
        return thinned(samples, most)

    def _budget(self, course: Course, batch: int, validation: Validation | None) -> Budget:
        config, epoch = self._recipe.train, len(self._dataset.part("train"))
        by_epochs = config.epochs and math.ceil(config.epochs * epoch / batch)
        steps = min(filter(None, (config.steps, by_epochs)), default=None)
        if config.minutes is None:
            return Budget(steps or course.steps, None)
        looked = (len(self._known) + len(self._val) + len(self._test)) * self._picture_seconds
        closing = self._closing_seconds + 1.1 * (looked + (validation.seconds if validation else 0))
        deadline = self._started + 60 * config.minutes - closing
        if deadline < time.monotonic():
            needed = time.monotonic() - self._started + closing
            note(
                f"Starting and scoring alone take {needed:.0f} s here, so this run will be late "
                "and hardly trained. Raise --minutes."
            )
        return Budget(steps, deadline)

    def _validation(self) -> Validation | None:
        """None if a rate is to be promised: the pictures that set it must have chosen nothing."""
        course, minutes = self._plan.course, self._recipe.train.minutes
        samples = thinned(self._val, _MOST_FOR_CHECKPOINTS)
        seconds = len(samples) * self._picture_seconds
        if course is None or self._recipe.decision.promises or not samples:
            return None
        if minutes and not Validation.affordable(seconds, 60 * minutes):
            return None

        def score() -> float:
            self._plan.settle()
            return course.score(samples, inspect_samples(self._inspector, samples), self._plan.card)

        return Validation(score, seconds)
