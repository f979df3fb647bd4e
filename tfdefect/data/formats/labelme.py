"""LabelMe: a JSON file of shapes for each picture. Each shape becomes its bounding box."""

import base64
import hashlib
import math
from collections import Counter
from pathlib import Path

from tfdefect.data.cache import build_once, cache_folder
from tfdefect.data.files import holds, read_bytes, read_json
from tfdefect.data.formats.entries import (
    Box,
    Entry,
    Reading,
    around,
    class_name,
    number,
    read_one_file_each,
    stated_size,
)
from tfdefect.data.names import means_good
from tfdefect.data.tree import Tree
from tfdefect.errors import DefectError

_THIN = ("line", "linestrip", "point", "points")
_IGNORED, _BACKGROUND = "__ignore__", "_background_"  # LabelMe reserves these labels.


def find(tree: Tree) -> list[Path]:
    files = tree.label_files(".json")
    if not any(holds(file, rb'"shapes"\s*:') for file in files):
        return []
    return [f for f in files if tree.has_picture(f.stem) or holds(f, rb'"shapes"\s*:')]


def read(tree: Tree, files: list[Path]) -> Reading:
    seen: Counter[str] = Counter()
    reading = read_one_file_each(tree, files, lambda file: _parse(tree, file, seen))
    if seen["backslashes"]:
        message = (
            f"{seen['backslashes']} label files have Windows backslashes in imagePath. "
            "They were matched; nothing needs to change."
        )
        reading.report(files[0].parent, "foreign_path", message)
    if seen["thin"]:
        message = (
            f"{seen['thin']} shapes are lines, line strips or points. Each became its bounding "
            "box; redraw those that should cover more."
        )
        reading.report(files[0].parent, "thin_shape", message)
    return reading


def _parse(tree: Tree, file: Path, seen: Counter[str]) -> Entry | str:
    document = read_json(file) if read_bytes(file).strip() else {"shapes": []}
    name = document.get("imagePath") or file.stem
    # The file's own name comes first: imagePath goes stale when pictures are renamed.
    stale = Path(name.replace("\\", "/")).stem != file.stem and tree.has_picture(file.stem)
    path = None if stale else tree.locate(name, file)
    path = path or tree.picture_of(file, name) or _embedded(document.get("imageData"), file)
    if path is None:
        return name
    if not isinstance(document["shapes"], list):
        raise ValueError("shapes is not a list")
    seen["backslashes"] += "\\" in name
    seen["thin"] += sum(shape.get("shape_type") in _THIN for shape in document["shapes"])
    size = stated_size(document.get("imageHeight"), document.get("imageWidth"))
    boxes = [_box(shape) for shape in document["shapes"]]
    flags = [name for name, on in (document.get("flags") or {}).items() if on]
    doubts = [name for name in (*flags, *(box.label for box in boxes)) if name != _BACKGROUND]
    boxes = [box for box in boxes if box.label not in (_IGNORED, _BACKGROUND)]
    if not boxes and not all(map(means_good, doubts)):  # it must not pass for a good part
        raise DefectError(
            f'{file}: is marked "{doubts[0]}", but has no shape of a defect. Draw one.'
        )
    return Entry(path, file, boxes=boxes, size=size)


def _embedded(text: str | None, file: Path) -> Path | None:
    """The picture inside the label file, as a file in the cache."""
    if not text:
        return None
    data, name = base64.b64decode(text), f"{file.stem}.png"
    folder = cache_folder() / "labelme" / hashlib.sha256(ascii(file).encode() + data).hexdigest()
    return build_once(folder, lambda draft: (draft / name).write_bytes(data)) / name


def _box(shape: dict) -> Box:
    label, kind = class_name(shape["label"]), shape.get("shape_type")
    points = [(number(x), number(y)) for x, y in shape["points"]]
    if kind == "circle":
        (x, y), rim = points
        radius = math.dist((x, y), rim)
        return Box(label, x - radius, y - radius, x + radius, y + radius)
    box = around(label, (x for x, _ in points), (y for _, y in points))
    if kind == "mask":  # its corners are pixels of the mask, both included
        return box._replace(x2=box.x2 + 1, y2=box.y2 + 1)
    if kind in _THIN:  # a level line has no height, but it marks a real scratch
        dx, dy = (max(0.0, 1 - side / 2) for side in (box.x2 - box.x1, box.y2 - box.y1))
        return Box(label, box.x1 - dx, box.y1 - dy, box.x2 + dx, box.y2 + dy)
    return box
