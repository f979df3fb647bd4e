"""Splits as lists of pictures, such as `train.txt`, which Pascal VOC and Darknet write."""

from collections import defaultdict
from pathlib import Path

from tfdefect.data.files import PICTURE_SUFFIXES, read_text
from tfdefect.data.formats.entries import Reading, some
from tfdefect.data.names import fold, intact, split_named
from tfdefect.data.tree import Tree
from tfdefect.errors import DefectError


def apply_lists(tree: Tree, reading: Reading) -> None:
    """Give a split to the entries whose folders name none."""
    if all(entry.split for entry in reading.entries):
        return
    lists = [
        (file, split)
        for file in tree.files_under(tree.root)
        if file.suffix == ".txt"
        and (split := split_named(file.stem))
        and file.parent.name.lower() in ("main", "imagesets", tree.root.name.lower())
    ]
    if any(fold(file.stem) == "train" for file, _ in lists):
        lists = [(file, split) for file, split in lists if fold(file.stem) != "trainval"]
    # trainval.txt holds val.txt by design, so there the narrower list wins.
    order = ("train", "test", "val")
    lists.sort(key=lambda item: (fold(item[0].stem) == "trainval", order.index(item[1])))
    by_stem = defaultdict(list)
    for entry in reading.entries:
        by_stem[fold(intact(entry.path.stem))].append(entry.path)

    def meant(line: str, file: Path, split: str) -> list[Path]:
        namesakes = by_stem.get(_stem(line), [])
        if len(namesakes) > 1 and {"/", "\\"} & set(line):  # each lot has its own 1.png
            return list(filter(None, [tree.locate(line, file, split)]))
        return namesakes

    splits: dict[Path, str] = {}
    lines = {file: list(filter(str.strip, read_text(file).splitlines())) for file, _ in lists}
    for file, split in lists:
        paths = {path for line in lines[file] for path in meant(line, file, split)}
        if (twice := paths & splits.keys()) and fold(file.stem) != "trainval":
            message = f"{len(twice)} of its pictures are in another list too, and stay there."
            reading.report(file, "listed_twice", message)
        splits = dict.fromkeys(paths, split) | splits
    if not any(lines.values()):
        return
    for entry in reading.entries:
        entry.split = entry.split or splits.get(entry.path)
    unlisted = [entry.path for entry in reading.entries if entry.split is None]
    if len(unlisted) == len(reading.entries):
        raise DefectError(f"{lists[0][0]} names none of the pictures. Correct or remove the lists.")
    if unlisted:
        message = f"no list names {some(tree.root, unlisted)}; they count as training pictures."
        reading.report(lists[0][0].parent, "no_split", message)


def _stem(line: str) -> str:
    name = fold(line).replace("\\", "/").rpartition("/")[2]
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in PICTURE_SUFFIXES else name
