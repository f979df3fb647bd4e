"""What every reader produces and every task consumes."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

SPLITS = ("train", "val", "test")
PRECEDENCE = ("train", None, "test", "val")  # Where a picture stays if it lies in several splits.


@dataclass(frozen=True, eq=False)
class Sample:
    """One picture of one part.

    label: the part's class. With boxes it is the class that covers most area, or the good class.
    boxes: (N, 4) float32 `xyxy` in the pixels of the upright picture; (0, 4) for a clean part.
    size: (height, width) of the upright picture.
    fingerprint: a digest of the pixels, the same in every lossless file form, flip and turn.
    family: one fingerprint shared by the picture and all its copies, re-saves included.
    """

    path: Path
    label: str
    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    box_labels: tuple[str, ...] = ()
    split: str | None = None
    group: str | None = None
    reference: Path | None = None
    size: tuple[int, int] = (0, 0)
    bits: int = 8
    colour: bool = False
    fingerprint: str = ""
    family: str = ""

    @property
    def classes(self) -> set[str]:
        return {self.label, *self.box_labels}


@dataclass(frozen=True)
class Problem:
    """A fault in the data. `left_out` is true if it cost the picture its place in the set."""

    file: str
    message: str
    kind: str
    left_out: bool = False


@dataclass(frozen=True)
class Dataset:
    """The usable samples under `root`.

    classes: every part's class, sorted, the good one included.
    good: the class of flawless parts; None where class folders hold defects alone.
    boxed: whether the labels are boxes. Then `good` is always named, even if no part has it.
    """

    root: Path
    format: str
    samples: list[Sample]
    classes: list[str]
    good: str | None
    boxed: bool
    problems: list[Problem] = field(default_factory=list)
    synthetic: bool = False

    def part(self, split: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.split == split]
