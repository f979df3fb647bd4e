"""The commented recipe that `init` writes for a data set."""

import os
import re
import statistics
from collections import defaultdict
from pathlib import Path

import yaml

from tfdefect.data.names import intact
from tfdefect.data.references import find_reference
from tfdefect.data.samples import Dataset
from tfdefect.data.trainable import suited_task
from tfdefect.data.tree import REFERENCES, absolute
from tfdefect.errors import DefectError

_LOT = r"(?i)(?<![a-z])((?:lot|batch|coil|serial|sn|wafer|panel|film|roll)[-_]?\d+)"
_PREFIX = r"^([^_]+)_"
_WHY = {
    "classify": "the labels are a class for each picture",
    "detect": "the labels are boxes; `classify` takes them too",
    "anomaly": "there are only good parts to learn from",
}


def suggest_recipe(dataset: Dataset, data: Path, folder: Path) -> str:
    """YAML for a recipe file in `folder` that trains on `data`, which `dataset` was read from."""
    height, width = (
        statistics.median_low(s.size[axis] for s in dataset.samples) for axis in (0, 1)
    )
    task, size = suited_task(dataset), "[height, width]; by default it follows the pictures"
    if task == "detect":
        size = "by default the pictures' own scale, adjusted to the boxes"
    lines = [
        (f"task: {task}", _WHY[task]),
        ("data:", ""),
        (f"  path: {_relative(data, folder)}", f"{len(dataset.samples)} pictures"),
        _good(dataset),
        _group(dataset),
        *_references(dataset, folder),
        ("# model:", ""),
        (f"#   size: [{max(height, 16)}, {max(width, 16)}]", size),
        ("train:", ""),
        ("  minutes: 5", "bounds the whole command; more is usually better"),
    ]
    body = "".join(f"{line:<30}  # {why}\n" if why else f"{line}\n" for line, why in lines)
    return f"# Paths count from this file. What is left out takes the task's default.\n{body}"


def _scalar(text: str) -> str:
    """Quoted, so that a class named `no` or `1` stays text."""
    style = "'" if text.isprintable() else '"'
    return yaml.safe_dump(text, default_style=style, allow_unicode=True, width=10**9).strip()


def _relative(path: Path, folder: Path) -> str:
    path, folder = absolute(path), folder.resolve()
    near = path.is_relative_to(folder.parent) and folder.parent != Path(folder.anchor)
    return _scalar(intact((Path(os.path.relpath(path, folder)) if near else path).as_posix()))


def _good(dataset: Dataset) -> tuple[str, str]:
    if dataset.boxed:
        return "  good: 'good'", "what a part without boxes is called"
    if dataset.good is not None:
        return f"  good: {_scalar(dataset.good)}", "parts of this class pass"
    known = ", ".join(map(_scalar, dataset.classes))
    return "  # good: NAME", f"no part passes until you name the good class among {known}"


def _group(dataset: Dataset) -> tuple[str, str]:
    why = "pictures whose names share this match stay in one split"
    if groups := _count_groups(dataset, _LOT):
        return f"  group: {_scalar(_LOT)}", f"{why} ({groups} groups)"
    if groups := _count_groups(dataset, _PREFIX):
        return f"  # group: {_scalar(_PREFIX)}", f"if these {groups} prefixes name parts or lots"
    return r"  # group: '^(lot\d+)_'", why


def _count_groups(dataset: Dataset, pattern: str) -> int:
    """How many groups `pattern` finds, or 0 if they would not make a fair split."""
    groups_of_class, splits_of_group = defaultdict(set), defaultdict(set)
    for sample in dataset.samples:
        match = re.search(pattern, sample.path.name)
        if not match or sample.group:
            return 0
        groups_of_class[sample.label].add(match[1])
        splits_of_group[match[1]].add(sample.split)
    count = len(splits_of_group)
    varied = statistics.median_low(map(len, groups_of_class.values())) >= 3
    whole = all(len(splits) == 1 for splits in splits_of_group.values())
    return count if varied and whole and count < len(dataset.samples) else 0


def _references(dataset: Dataset, folder: Path) -> list[tuple[str, str]]:
    twins = dataset.root / REFERENCES
    if not dataset.boxed or not twins.is_dir():
        return []
    line = f"references: {_relative(twins, folder)}"
    try:
        for sample in dataset.samples:
            find_reference(sample.path, twins)
    except DefectError:
        return [(f"  # {line}", "flawless twins, but not one for each picture")]
    return [(f"  {line}", "the model sees each part's flawless twin, and needs it to predict")]
