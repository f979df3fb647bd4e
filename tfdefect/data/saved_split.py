"""A run's `split.csv`, and which pictures it leaves to be scored."""

import csv
import io
import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tfdefect.data.files import read_text
from tfdefect.data.formats.entries import problem, shown, some
from tfdefect.data.samples import SPLITS, Dataset, Sample
from tfdefect.data.spreadsheet import as_text
from tfdefect.errors import DefectError

# Data that still has this share of a run's pictures is that run's data.
_SAME_DATA = 0.9
EARLIER = "earlier"  # Marks what trained the model before classes were added to it.


def write_split(dataset: Dataset, path: Path, earlier: Iterable[str] = ()) -> None:
    """earlier: fingerprints of other pictures that the model has trained on."""
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("image", "label", "split", "group", "fingerprint", "boxes"))
        writer.writerows(_row(dataset, sample) for sample in dataset.samples)
        writer.writerows(("", "", EARLIER, "", each, "") for each in sorted(earlier))


def _row(dataset: Dataset, sample: Sample) -> tuple[str, ...]:
    cells = (shown(dataset.root, sample.path), sample.label, sample.split, sample.group)
    boxes = zlib.crc32(sample.boxes.tobytes() + repr(sample.box_labels).encode())
    return (*(as_text(cell or "") for cell in cells), sample.fingerprint, f"{boxes:x}")


def as_saved(dataset: Dataset, split_csv: Path) -> Dataset:
    """The very pictures and splits of a run. Pictures that were added since are left out."""
    present = {
        (image, label, fingerprint, boxes): sample
        for sample in dataset.samples
        for image, label, _, _, fingerprint, boxes in [_row(dataset, sample)]
    }
    samples = []
    for image, label, split, *rest in _read(
        split_csv, "image", "label", "split", "fingerprint", "boxes"
    ):
        if split == EARLIER:
            continue
        if (image, label, *rest) not in present:
            raise DefectError(
                f"{dataset.root / image}: was changed, relabelled or removed after the run began. "
                "Put it back, or train a new run."
            )
        samples.append(replace(present[image, label, rest[0], rest[1]], split=split))
    used = {dataset.good, *(name for each in samples for name in each.classes)}
    return replace(dataset, samples=samples, classes=[c for c in dataset.classes if c in used])


def saved_splits(split_csv: Path) -> set[str]:
    return {split for [split] in _read(split_csv, "split")} - {EARLIER}


def fingerprints(split_csv: Path, *splits: str) -> set[str]:
    return {each for each, split in _read(split_csv, "fingerprint", "split") if split in splits}


def without_seen(dataset: Dataset, chosen: list[Sample], seen: set[str]) -> Dataset:
    """`chosen`, less those that are, or are copies of, pictures with the fingerprints `seen`."""
    families = {sample.family for sample in dataset.samples if sample.fingerprint in seen}
    message = "was seen in training, so it does not count in the figures."
    leaks = [
        problem(dataset.root, sample.path, "leak", message, left_out=True)
        for sample in chosen
        if sample.family in families
    ]
    unseen = [sample for sample in chosen if sample.family not in families]
    return replace(dataset, samples=unseen, problems=dataset.problems + leaks)


def held_out(dataset: Dataset, split_csv: Path | None, split: str) -> Dataset:
    """The pictures of `dataset` on which to score the run that saved `split_csv`.

    For the run's own data, wherever it has moved, those of the saved split. For other data its
    own split of that name, or all if it has no splits. `all` takes every picture. Unless `split`
    is `train`, pictures that the run trained on are left out; from `test`, its `val` ones too.
    """
    if split not in (*SPLITS, "all"):
        raise DefectError(f'There is no split "{split}". Choose from: train, val, test, all.')
    rows = _read(Path(split_csv), "fingerprint", "split") if split_csv else []
    saved = {fingerprint: part for fingerprint, part in rows if part != EARLIER}
    problems = list(dataset.problems)
    samples = dataset.samples
    present = saved.keys() & {sample.fingerprint for sample in samples}

    if split == "all":
        chosen = samples
    elif split in saved.values() and len(present) >= _SAME_DATA * len(saved):
        chosen = [replace(s, split=split) for s in samples if saved.get(s.fingerprint) == split]
        if new := [sample.path for sample in samples if sample.fingerprint not in saved]:
            message = (
                f"the run's split lacks {some(dataset.root, new)}. Use --split all to score them."
            )
            problems.append(problem(dataset.root, new[0], "not_in_run", message))
    elif any(sample.split for sample in samples):
        chosen = dataset.part(split)
    else:
        chosen = samples

    spent = {"train": (), "test": ("train", EARLIER, "val")}.get(split, ("train", EARLIER))
    trained = {each for each, part in rows if part in spent}
    unseen = without_seen(replace(dataset, problems=problems), chosen, trained)
    if not unseen.samples:
        cause = "only pictures that the model trained on" if chosen else f"no {split} pictures"
        raise DefectError(f"{dataset.root} has {cause}. Give other data or another --split.")
    return unseen


def _read(path: Path, *columns: str) -> list[list[str]]:
    try:
        rows = csv.DictReader(io.StringIO(read_text(path), newline=""))
        return [[row[column] for column in columns] for row in rows]
    except (KeyError, csv.Error):
        raise DefectError(
            f"{path} lacks some of its columns. Restore the file that training wrote."
        ) from None
