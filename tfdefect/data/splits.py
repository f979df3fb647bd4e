"""Train, validation and test splits that do not leak."""

import hashlib
import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from tfdefect.data.duplicates import Partition
from tfdefect.data.formats.entries import Reading, shown, some
from tfdefect.data.names import intact, tidy
from tfdefect.data.samples import PRECEDENCE, Sample
from tfdefect.errors import DefectError

HELD_OUT_SHARE = 0.15
# A class's share may stray this far before pictures are moved, so that most never are.
_TOLERANCE = 0.25


def with_groups(reading: Reading, samples: list[Sample], pattern: str | None) -> list[Sample]:
    if pattern:
        matches = [re.search(pattern, tidy(intact(sample.path.name))) for sample in samples]
        missed = [sample.path for sample, match in zip(samples, matches, strict=True) if not match]
        if len(missed) == len(samples):
            raise DefectError(
                f"data.group '{pattern}' matches no file name, such as {missed[0].name}. "
                "Correct the pattern or remove it."
            )
        if missed:
            message = f"data.group does not match {some(reading.root, missed)}; each stands alone."
            reading.report(missed[0], "no_group", message)
        samples = [
            replace(sample, group="/".join(filter(None, match.groups())) or match[0])
            if match
            else sample
            for sample, match in zip(samples, matches, strict=True)
        ]
    splits = defaultdict(set)
    for sample in samples:
        if sample.group and sample.split:
            splits[sample.group].add(sample.split)
    if torn := [group for group in splits if len(splits[group]) > 1]:
        message = (
            f'{len(torn)} groups, such as "{torn[0]}", lie in more than one of the given splits, '
            "which flatters the figures. Move each into one split, or remove the splits."
        )
        reading.report(reading.root, "group_leak", message)
    return samples


def without_leaks(reading: Reading, samples: list[Sample], copies: list[list[int]]) -> list[Sample]:
    """Mark each set of copies as a family, and leave out copies that cross the given splits."""
    kept: dict[int, Sample] = {}
    for members in copies:
        members = sorted(members, key=lambda index: PRECEDENCE.index(samples[index].split))
        original = samples[members[0]]
        family = min(samples[index].fingerprint for index in members)
        for index in members:
            sample = samples[index]
            leaks = sample.split in ("val", "test") and sample.split != original.split
            if sample is not original:
                _report_copy(reading, sample, original, leaks)
            if not leaks:
                kept[index] = replace(sample, family=family)
    return [kept[index] for index in sorted(kept)]


def _report_copy(reading: Reading, sample: Sample, original: Sample, leaks: bool) -> None:
    copy = f"is a duplicate of {shown(reading.root, original.path)} (a copy, flip, turn or re-save)"
    ours, theirs = (", ".join(sorted(one.classes)) for one in (sample, original))
    if ours != theirs:
        message = f'{copy}, but is labelled "{ours}", not "{theirs}". Correct one label.'
        reading.report(sample.path, "two_labels", message)
    if leaks:
        message = (
            f"{copy}, which is in {original.split or 'train'}, so it does not count in "
            f"{sample.split}. Remove one of them."
        )
        reading.report(sample.path, "leak", message, left_out=True)
    elif ours == theirs:
        reading.report(sample.path, "duplicate", f"{copy}. They stay in one split.")


def complete_splits(samples: list[Sample]) -> list[Sample]:
    """Keep the given splits, and draw those that are missing from the training pictures.

    The draw depends on the pictures alone: not on their names, their order or a seed.
    """
    if all(sample.split in ("val", "test") for sample in samples):
        samples = [replace(sample, split=None) for sample in samples]
    missing = [name for name in ("val", "test") if all(s.split != name for s in samples)]
    pool = [sample for sample in samples if sample.split in ("train", None)]
    frequency = Counter(name for sample in pool for name in sample.classes)

    strata = defaultdict(list)
    for unit in _units(pool):
        names = {name for sample in unit for name in sample.classes}
        strata[min(names, key=lambda name: (frequency[name], name))].append(unit)
    drawn: dict[Path, str] = {}
    for _, units in sorted(strata.items()):
        lots = sorted(((_lot(unit), unit) for unit in units), key=lambda lot: lot[0])
        total = sum(map(len, units))
        for position, split in enumerate(missing):
            # Validation takes the low lots and test the high ones, so neither shifts the other.
            queue = lots if split == "val" else [(1 - lot, unit) for lot, unit in lots[::-1]]
            queue = [(lot, unit) for lot, unit in queue if unit[0].path not in drawn]
            spare = len(queue) - 1
            if spare > 1:
                spare -= len(missing) - 1 - position
            for _, unit in queue[: min(_how_many(queue, total), spare)]:
                if all(frequency[name] > count for name, count in _tally(unit).items()):
                    frequency -= _tally(unit)  # every class keeps a picture to learn from
                    drawn.update((sample.path, split) for sample in unit)
    return [replace(s, split=drawn.get(s.path) or s.split or "train") for s in samples]


def _tally(unit: list[Sample]) -> Counter[str]:
    return Counter(name for sample in unit for name in sample.classes)


def _units(samples: list[Sample]) -> list[list[Sample]]:
    """The sets of pictures that copies and groups tie together."""
    units = Partition(len(samples))
    first: dict[tuple[str, str], int] = {}
    for index, sample in enumerate(samples):
        units.join(first.setdefault(("family", sample.family), index), index)
        if sample.group:
            units.join(first.setdefault(("group", sample.group), index), index)
    return [[samples[index] for index in members] for members in units.sets()]


def _lot(unit: list[Sample]) -> float:
    """A number in [0, 1) that looks random and stays the same as the data set grows."""
    key = min((s.group for s in unit if s.group), default=unit[0].family)
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48


def _how_many(queue: list[tuple[float, list[Sample]]], total: int) -> int:
    """Those whose lot is below the share; more or fewer only to keep the class's share fair."""
    wanted = HELD_OUT_SHARE * total
    by_lot = sum(lot < HELD_OUT_SHARE for lot, _ in queue)
    sizes = list(accumulate(len(unit) for _, unit in queue))
    return min(
        range(1, len(queue) + 1),
        key=lambda n: (max(abs(sizes[n - 1] - wanted), _TOLERANCE * wanted), abs(n - by_lot)),
    )
