"""Progress, for people. It goes to standard error, which leaves standard output to results."""

import sys
from pathlib import Path

from tfdefect.data.samples import SPLITS, Dataset
from tfdefect.runtime.loading import is_address


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def note_problems(dataset: Dataset) -> None:
    from tfdefect.data.summary import problem_lines  # which a device's packages cannot import

    for line in problem_lines(dataset.problems):
        note(line)


def note_dataset(dataset: Dataset) -> None:
    source = "drawn pictures, so all scores are synthetic" if dataset.synthetic else dataset.root
    counts = ", ".join(f"{len(dataset.part(split))} {split}" for split in SPLITS)
    note(f"Data: {source} ({counts}). Classes: {', '.join(dataset.classes)}.")
    if dataset.good is None:
        note(
            "No class is named like good parts, so every picture will fail with one of these "
            "classes. If one of them is good, add --set data.good=NAME."
        )
    else:
        note(f'Good parts: "{dataset.good}".')
    note_problems(dataset)


def device_of(model: str | Path) -> str:
    """Where a loaded model runs."""
    if is_address(model):
        return "its server"
    if Path(model).is_file():
        return "CPU"
    from tfdefect.training.devices import device_name

    return device_name()
