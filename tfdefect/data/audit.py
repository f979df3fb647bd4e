"""From what label files state to what can be trusted: every picture decoded, every box checked."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tfdefect.data.duplicates import Signature, signature, without_false_colour
from tfdefect.data.formats.entries import Box, Entry, Reading, shown
from tfdefect.data.images import read_image
from tfdefect.data.names import fold, means_good, tidy, usual_spellings
from tfdefect.data.parallel import on_all_cores
from tfdefect.data.samples import PRECEDENCE, Sample
from tfdefect.errors import DefectError

# Rounding and counting from 1 put many boxes this far out; it is not worth a message.
_EDGE_SLACK = 1.5


class _Picture(NamedTuple):
    size: tuple[int, int]
    bits: int
    colour: bool
    signature: Signature


def audit(reading: Reading, good: str) -> tuple[list[Sample], list[np.ndarray]]:
    """The usable samples in order of path, and their thumbnails. Faults go to `reading.problems`.

    good: the class of pictures without boxes.
    """
    _unify_spellings(reading)
    entries = _each_picture_once(reading)
    samples, thumbnails = [], []
    for entry, picture in zip(entries, on_all_cores(_inspect, entries), strict=True):
        if isinstance(picture, DefectError):
            reading.report_error(entry.path, "broken_picture", picture)
            continue
        boxes = _checked_boxes(reading, entry, picture.size, good)
        if boxes is None:
            continue
        samples.append(
            Sample(
                entry.path,
                _largest_class(boxes, good) if reading.boxed else entry.label,
                np.array([box[1:] for box in boxes], np.float32).reshape(-1, 4),
                tuple(box.label for box in boxes),
                entry.split,
                entry.group,
                size=picture.size,
                bits=picture.bits,
                colour=picture.colour,
                fingerprint=picture.signature.fingerprint,
            )
        )
        thumbnails.append(picture.signature.thumbnail)
    _report_mixed_depths(reading, samples)
    return samples, thumbnails


def _inspect(entry: Entry) -> _Picture | DefectError:
    try:
        pixels = without_false_colour(read_image(entry.path))
    except DefectError as error:
        return error
    height, width, channels = pixels.shape
    return _Picture((height, width), pixels.itemsize * 8, channels == 3, signature(pixels))


def _unify_spellings(reading: Reading) -> None:
    entries = reading.entries
    usual = usual_spellings(
        [box.label for entry in entries for box in entry.boxes]
        if reading.boxed
        else [entry.label for entry in entries]
    )
    for entry in entries:
        entry.label = usual.get(entry.label, "")
        entry.boxes = [Box(usual[box.label], *box[1:]) for box in entry.boxes]
    variants = defaultdict(set)
    for spelling, name in usual.items():
        variants[name].add(f'"{tidy(spelling)}"')
    for name, found in variants.items():
        if len(found) > 1:
            spellings = " and ".join(sorted(found))
            reading.report(
                reading.root, "spelling", f'{spellings} are taken as one class, "{name}".'
            )


def _each_picture_once(reading: Reading) -> list[Entry]:
    """A picture listed in two splits stays in the one where it flatters no figure."""
    listings = defaultdict(list)
    for entry in reading.entries:
        listings[entry.path.parts].append(entry)
    kept, repeats = [], defaultdict(list)
    for _, listed in sorted(listings.items()):
        first, *others = sorted(listed, key=lambda e: PRECEDENCE.index(e.split))
        labels = sorted({entry.label for entry in listed})
        if len(labels) > 1:
            message = f"is listed as {' and as '.join(labels)} in {first.source.name}. Keep one."
            reading.report(first.path, "two_labels", message, left_out=True)
            continue
        kept.append(first)
        for other in others:
            if sorted(other.boxes) != sorted(first.boxes):
                message = (
                    f"has other boxes in {other.source.name} than in {first.source.name}, "
                    "which are used. Keep one listing."
                )
                reading.report(first.path, "two_labels", message)
            if other.split != first.split:
                repeats[other.split, first.split].append((other, first))

    sizes = Counter(entry.split for entry in reading.entries)
    for (split, home), pairs in repeats.items():
        other, first = pairs[0]
        where = "" if first.source == other.source else f" ({shown(reading.root, first.source)})"
        message = (
            f"{len(pairs)} of the {sizes[split]} {split} pictures are also listed in {home}{where} "
            f"and count only there. List each picture in one split."
        )
        reading.report(other.source, "listed_twice", message)
        if len(pairs) > sizes[split] / 2:  # what remains is no fair sample
            for entry in kept:
                entry.split = home if entry.split == split else entry.split
    return kept


def _checked_boxes(
    reading: Reading, entry: Entry, size: tuple[int, int], good: str
) -> list[Box] | None:
    """The boxes in pixels, inside the picture. None if the picture's labels cannot be used."""
    height, width = size

    def report(kind: str, message: str, left_out: bool = False) -> None:
        reading.report(entry.source, kind, f"{entry.path.name} {message}", left_out=left_out)

    if entry.size and entry.size != size:
        turned = " when upright by its EXIF orientation" if entry.size == (width, height) else ""
        report(
            "wrong_size",
            f"is {width}×{height}{turned}, but was labelled at the size "
            f"{entry.size[1]:g}×{entry.size[0]:g}. Label it again as it is now.",
            left_out=bool(entry.boxes),
        )
        return None if entry.boxes else []

    defects = [b for b in entry.boxes if fold(b.label) != fold(good) and not means_good(b.label)]
    if len(defects) < len(entry.boxes):
        report("good_box", "has a box of the good class, which is not taken as a defect.")
    boxes = _inside(defects, (width, height) if entry.relative else (1, 1), size, report)
    if defects and not boxes:
        report("no_box_left", "has no usable box, yet is no good part. Label it again.", True)
        return None
    return boxes


def _inside(
    stated: list[Box],
    scale: tuple[int, int],
    size: tuple[int, int],
    report: Callable[[str, str], None],
) -> list[Box]:
    limits = size[::-1] * 2
    boxes = []
    for label, *numbers in stated:
        corners = [value * factor for value, factor in zip(numbers, scale * 2, strict=True)]
        x1, y1, x2, y2 = clipped = [
            round(min(max(value, 0), limit), 3)
            for value, limit in zip(corners, limits, strict=True)
        ]
        named = f'has a "{label}" box [{", ".join(f"{value:g}" for value in corners)}]'
        if x2 - x1 < 0.01 or y2 - y1 < 0.01:
            report("bad_box", f"{named} with no area inside the picture. Draw it again.")
        elif Box(label, x1, y1, x2, y2) in boxes:
            report("repeated_box", f"{named} twice; it counts once.")
        else:
            if max(abs(a - b) for a, b in zip(corners, clipped, strict=True)) > _EDGE_SLACK:
                report("clipped_box", f"{named} that passes the edge; it was clipped.")
            boxes.append(Box(label, x1, y1, x2, y2))
    return boxes


def _largest_class(boxes: list[Box], good: str) -> str:
    areas: dict[str, float] = defaultdict(float)
    for box in boxes:
        areas[box.label] += (box.x2 - box.x1) * (box.y2 - box.y1)
    return max(sorted(areas), key=areas.__getitem__, default=good)


def _report_mixed_depths(reading: Reading, samples: list[Sample]) -> None:
    depths = Counter(sample.bits for sample in samples).most_common()
    if len(depths) > 1:
        (usual, many), (rare, few) = depths
        odd = next(sample for sample in samples if sample.bits == rare)
        message = (
            f"is one of {few} {rare}-bit pictures among {many} {usual}-bit ones, and a model "
            "takes one depth. Save them all at the camera's depth."
        )
        reading.report(odd.path, "mixed_depth", message)
