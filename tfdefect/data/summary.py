"""What `check` says of a data set: counts, sizes, faults and what to do next."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from tfdefect.data.dataset import read_dataset
from tfdefect.data.formats import FORMATS, Candidate, recognise, several_formats
from tfdefect.data.formats.entries import problem, shown
from tfdefect.data.names import intact
from tfdefect.data.samples import SPLITS, Dataset, Problem, Sample
from tfdefect.data.trainable import prepare_for_training, suited_task
from tfdefect.data.tree import REFERENCES, Tree
from tfdefect.errors import DefectError
from tfdefect.recipe import DataConfig


def check_dataset(path: Path) -> dict[str, Any]:
    """The report on the data at `path`, ready for JSON.

    Of several sets of labels the first is described, and `error` names them all.
    """
    tree = Tree(path)
    first, *others = candidates = recognise(tree)
    dataset = read_dataset(tree, first, DataConfig(path=path))
    try:
        planned, refusal = (
            prepare_for_training(dataset, good_alone=suited_task(dataset) == "anomaly"),
            None,
        )
    except DefectError as error:
        planned, refusal = None, intact(str(error))
    problems = [*(planned or dataset).problems]
    for other in others:
        problems += _compare(tree, dataset, other)

    samples = dataset.samples
    sizes = np.array([sample.size for sample in samples])
    boxes = np.concatenate([sample.boxes for sample in samples])
    ambiguity = intact(str(several_formats(tree, candidates))) if others else None
    return {
        "format": dataset.format,
        "root": intact(str(dataset.root)),
        "images": len(samples),
        "distinct_images": len({sample.family for sample in samples}),
        "boxed": dataset.boxed,
        "good": dataset.good,
        "good_images": sum(sample.label == dataset.good for sample in samples),
        "classes": _class_counts(samples, dataset.boxed),
        "splits": {name: count for name in SPLITS if (count := len(dataset.part(name)))},
        "training_splits": {
            name: {"images": len(part), "classes": _class_counts(part, dataset.boxed)}
            for name in SPLITS
            if planned and (part := planned.part(name))
        },
        "height": _spread(sizes[:, 0]),
        "width": _spread(sizes[:, 1]),
        "bits": _counts(str(sample.bits) for sample in samples),
        "colour_images": sum(sample.colour for sample in samples),
        "box_height": _spread(boxes[:, 3] - boxes[:, 1]),
        "box_width": _spread(boxes[:, 2] - boxes[:, 0]),
        "problems": [asdict(fault) for fault in problems],
        "next": [ambiguity] if ambiguity else _next_steps(path, dataset, refusal),
        "error": ambiguity,
    }


def problem_lines(problems: Iterable[Problem], each: int = 3) -> list[str]:
    """A line for the first few problems of each kind, and a count of the rest."""
    kinds = defaultdict(list)
    for fault in problems:
        kinds[fault.kind].append(fault)
    lines = []
    for faults in sorted(kinds.values(), key=lambda faults: not faults[0].left_out):
        for fault in faults[:each]:
            lines.append(f"{fault.file}: {fault.message}{' (left out)' if fault.left_out else ''}")
        if len(faults) > each:
            lines.append(f"  … and {len(faults) - each} more like this; `check --json` lists all.")
    return lines


def _counts(names: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items()))


def _class_counts(samples: list[Sample], boxed: bool) -> dict[str, int]:
    return _counts(name for s in samples for name in (s.box_labels if boxed else [s.label]))


def _spread(values: np.ndarray) -> dict[str, float] | None:
    if not len(values):
        return None
    low, middle, high = np.percentile(values, [0, 50, 100]).tolist()
    return {"min": round(low, 1), "median": round(middle, 1), "max": round(high, 1)}


def _compare(tree: Tree, dataset: Dataset, other: Candidate) -> list[Problem]:
    """The faults of a second set of labels, and how far it agrees with the first."""
    try:
        reading = other.read(tree)
    except DefectError as error:
        return [problem(dataset.root, other.path, "two_formats", str(error))]
    theirs = {e.path: len(e.boxes) if reading.boxed else e.label for e in reading.entries}
    ours = {s.path: len(s.boxes) if dataset.boxed else s.label for s in dataset.samples}
    message = f"is a second set of labels, in {FORMATS[other.format].title}"
    if reading.boxed and dataset.boxed:
        counts = [sum(map(int, labels.values())) for labels in (theirs, ours)]
        message += f", with {counts[0]} boxes where {FORMATS[dataset.format].title} has {counts[1]}"
    differing = [path for path in ours if theirs.get(path) != ours[path]]
    if differing and reading.boxed == dataset.boxed:
        message += (
            f"; they differ on {len(differing)} pictures ({shown(tree.root, differing[0])}, …)"
        )
    clash = problem(dataset.root, other.path, "two_formats", f"{message}. Choose one.")
    return [clash, *reading.problems]


def _next_steps(path: Path, dataset: Dataset, refusal: str | None) -> list[str]:
    steps = []
    if lost := sum(fault.left_out for fault in dataset.problems):
        steps.append(f"Mend what is marked as left out ({lost}); training goes on without it.")
    if any(fault.kind == "two_labels" for fault in dataset.problems):
        steps.append("Correct the pictures that have two labels; one of each pair is wrong.")
    if refusal:
        return [*steps, f"Training cannot start yet. {refusal}"]
    data = shlex.quote(intact(str(path)))
    command = f"tfdefect train {suited_task(dataset)} --data {data}"
    if dataset.good is None:
        steps.append("No class is known to be good, so no part will pass. Name it in data.good.")
    elif not any(sample.label == dataset.good for sample in dataset.samples):
        steps.append("Add pictures of good parts; without them false rejects cannot be measured.")
    if dataset.boxed and (dataset.root / REFERENCES).is_dir():
        steps.append(f"To show the model the flawless twins in {REFERENCES}/, set data.references.")
    return [*steps, f"Write a recipe with `tfdefect init {data}`, or train at once: {command}"]
