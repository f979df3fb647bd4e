"""YOLO: a text file for each picture, and class names in a YAML file or a plain list."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from tfdefect.data.files import holds, read_bytes, read_text
from tfdefect.data.formats.entries import (
    MALFORMED,
    Box,
    Entry,
    Reading,
    around,
    class_name,
    malformed,
    number,
    read_one_file_each,
)
from tfdefect.data.formats.lists import apply_lists
from tfdefect.data.names import split_named
from tfdefect.data.tree import Tree, absolute
from tfdefect.errors import DefectError

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_MAX_YAML_BYTES = 10**6
_NAMES = rb"(?m)(?:^|,)\W{0,8}names\W{0,8}:"
_ROW = rb"(?m)^\W{0,8}\d[-+.\de]*+([ \t,;]++[-+.\de]++){4}"


def find(tree: Tree) -> list[Path]:
    configs = [f for f in tree.label_files(".yaml", ".yml") if holds(f, _NAMES)]
    if configs:
        return configs
    texts = [f for f in tree.label_files(".txt") if f.name.lower() not in _NAME_LISTS]
    paired = [file for file in texts if tree.has_picture(file.stem)]
    if not any(holds(file, _ROW) for file in paired):
        return []
    return [file for file in texts if tree.has_picture(file.stem) or holds(file, _ROW)]


def read(tree: Tree, files: list[Path]) -> Reading:
    if files[0].suffix.lower() == ".txt":
        names = _listed_names(tree)
        reading = read_one_file_each(tree, files, lambda f: _parse(f, tree.picture_of(f), names))
        apply_lists(tree, reading)
        if names is None:
            message = "no file names the classes, so they are numbers. List them in classes.txt."
            reading.report(tree.root, "no_names", message)
        return reading
    if len(files) > 1:
        raise DefectError(
            f"{files[0]} and {files[1]} both describe YOLO data. Give the path of the one to use."
        )
    try:
        return _read_described(tree, files[0])
    except (ValueError, OSError) as error:
        raise malformed(files[0], error) from None


def _description(file: Path) -> tuple[dict, dict[int, str]]:
    try:
        # The base loader builds only text, lists and mappings: a class named `no` stays text.
        config = yaml.load(read_bytes(file, _MAX_YAML_BYTES), yaml.BaseLoader)
        names = config["names"]
        if "kpt_shape" in config:
            raise ValueError("its labels are key points, not boxes or outlines")
        if not isinstance(names, list | dict):
            raise ValueError("names is not a list such as [scratch, pit]")
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return config, {int(key): class_name(name) for key, name in pairs}
    except (*MALFORMED, yaml.YAMLError, RecursionError) as error:
        raise malformed(file, error) from None


def _read_described(tree: Tree, file: Path) -> Reading:
    config, names = _description(file)
    listed, absent = [], []
    for key, places in config.items():
        if (split := split_named(key)) and places not in ("", "null", "~"):
            for place in places if isinstance(places, list) else [places]:
                found = _pictures_at(tree, file, config.get("path", ""), place, split)
                listed += [(path, split) for path in found]
                absent += [] if found else [f'{key} is "{place}", where there is no picture.']
    pictures = list(dict.fromkeys(path for path, _ in listed)) or tree.pictures
    owners: dict[Path, Path] = {}
    for picture in pictures:
        if (label := _label_file(picture)) and owners.setdefault(label, picture) != picture:
            raise DefectError(
                f"{label} is ambiguous: it could label {owners[label]} or {picture}. Rename one."
            )
    if not owners:
        raise DefectError(
            f"{file}: none of its {len(pictures)} pictures has a label file. Put a .txt file of "
            "the same name beside each, or in a labels/ folder beside images/."
        )
    folders = sorted({label.parent for label in owners})
    orphans = [f for folder in folders for f in sorted(folder.glob("[!.]*.txt")) if f not in owners]
    files = [*owners, *(f for f in orphans if not tree.has_picture(f.stem) and holds(f, _ROW))]
    reading = read_one_file_each(tree, files, lambda f: _parse(f, owners.get(f), names), pictures)
    for message in absent:
        reading.report(file, "no_split", f"{message} Correct the path or remove it.")
    if listed:
        entries = {entry.path: entry for entry in reading.entries}
        reading.entries = [
            replace(entries[path], split=split) for path, split in listed if path in entries
        ]
    return reading


def _pictures_at(tree: Tree, file: Path, base: Any, place: Any, split: str) -> list[Path]:
    if not isinstance(base, str) or not isinstance(place, str):
        raise ValueError(f"path and {split} must name folders or lists of pictures")
    parts = Path(base.replace("\\", "/"), place.replace("\\", "/")).parts
    # A path of another computer, or Roboflow's `../train/images`, ends in the right folders.
    tails = [absolute(file.parent.joinpath(*parts[start:])) for start in range(len(parts) or 1)]
    tails.sort(key=lambda path: not path.is_relative_to(file.parent) and ".." in parts)
    found = next((path for path in tails if path.exists()), None)
    if found is None and split == "train":
        raise DefectError(f'{file}: train is "{place}", which does not exist. Correct the path.')
    if found is None:  # exports name all three splits even when some are empty
        return []
    if found.is_dir():
        return tree.pictures_under(found)
    lines = [line for line in read_text(found).splitlines() if line.strip()]
    return [tree.locate(line, found, split) or found.parent / line.strip() for line in lines]


def _label_file(picture: Path) -> Path | None:
    places = [picture.parent]
    folders = [part.lower() for part in picture.parts[:-1]]
    if "images" in folders:
        last = len(folders) - 1 - folders[::-1].index("images")
        before, after = picture.parts[:last], picture.parts[last + 1 : -1]
        places[:0] = [Path(*before, name, *after) for name in ("labels", "Labels")]
    files = (place / f"{picture.stem}{suffix}" for place in places for suffix in (".txt", ".TXT"))
    return next((file for file in files if file.is_file()), None)


def _listed_names(tree: Tree) -> dict[int, str] | None:
    lists = [f for f in tree.files_under(tree.root) if f.name.lower() in _NAME_LISTS]
    contents = {tuple(map(str.strip, read_text(f).rstrip().splitlines())): f for f in lists}
    if len(contents) > 1:
        first, second, *_ = contents.values()
        raise DefectError(f"{first} and {second} list different classes. Keep one list.")
    if contents:
        return dict(enumerate(next(iter(contents))))
    described = [file for file in sorted(tree.root.glob("[!.]*.y*ml")) if holds(file, _NAMES)]
    return _description(described[0])[1] if len(described) == 1 else None


def _parse(file: Path, picture: Path | None, names: dict[int, str] | None) -> Entry | str:
    if picture is None:
        return file.stem
    boxes = []
    for line, text in enumerate(read_text(file).splitlines(), 1):
        try:
            if fields := text.partition("#")[0].split():
                boxes.append(_box(fields, names))
        except ValueError as error:
            raise malformed(file, error, f", line {line}") from None
    return Entry(picture, file, boxes=boxes, relative=True)


def _box(fields: list[str], names: dict[int, str] | None) -> Box:
    if not re.fullmatch(r"\d{1,9}(\.0*(e\+?0+)?)?", fields[0]) or len(fields) < 5:
        raise ValueError("a row is a class number, then x, y, width and height, parted by spaces")
    index = int(float(fields[0]))
    if names is not None and index not in names:
        raise ValueError(f"class {index} is not among the {len(names)} names, which count from 0")
    label = class_name(names[index]) if names else str(index)
    values = [number(field) for field in fields[1:]]
    if max(values) > 2:
        raise ValueError("the numbers look like pixels, but YOLO's are shares from 0 to 1")
    if len(values) > 5:
        return around(label, values[::2], values[1::2])
    x, y, width, height = values[:4]  # a fifth number is a detector's confidence
    return around(label, (x - width / 2, x + width / 2), (y - height / 2, y + height / 2))
