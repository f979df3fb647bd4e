"""Pascal VOC: an XML file for each picture, and optional lists under `ImageSets`."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from tfdefect.data.files import holds, read_bytes
from tfdefect.data.formats.entries import (
    Box,
    Entry,
    Reading,
    around,
    class_name,
    read_one_file_each,
    stated_size,
)
from tfdefect.data.formats.lists import apply_lists
from tfdefect.data.tree import Tree


def find(tree: Tree) -> list[Path]:
    files = tree.label_files(".xml")
    if not any(holds(file, rb"<annotation[\s>/]") for file in files):
        return []
    return [f for f in files if tree.has_picture(f.stem) or holds(f, rb"<annotation[\s>/]")]


def read(tree: Tree, files: list[Path]) -> Reading:
    reading = read_one_file_each(tree, files, lambda file: _parse(tree, file))
    apply_lists(tree, reading)
    return reading


def _parse(tree: Tree, file: Path) -> Entry | str:
    data = read_bytes(file)
    try:
        root = ElementTree.fromstring(data if data.strip() else b"<annotation/>")
    except DefusedXmlException:
        raise ValueError("it declares XML entities, which are not expanded") from None
    except (ParseError, LookupError, ValueError) as error:
        raise ValueError(f"not valid XML in UTF-8 ({error})") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation" or root.find("image") is not None:
        raise ValueError("not a Pascal VOC <annotation> of one picture")
    objects = root.findall(".//object")
    if not objects and root.find(".//bndbox") is not None:
        raise ValueError("a <bndbox> is outside any <object>")

    # The file's own name comes first: <filename> goes stale when pictures are renamed.
    name = (root.findtext("filename") or "").strip()
    path = tree.picture_of(file, name)
    if path is None and name and not tree.has_picture(file.stem):
        path = tree.locate(name, file)
    if path is None:
        return name or file.stem
    size = stated_size(root.findtext("size/height"), root.findtext("size/width"))
    return Entry(path, file, boxes=[_box(element) for element in objects], size=size)


def _box(element: Element) -> Box:
    def values(*tags: str) -> list[str]:
        found = [element.findtext(f"bndbox/{tag}") for tag in tags]
        if None in found:
            raise KeyError(f"bndbox/{tags[found.index(None)]}")
        return [text or "" for text in found]

    name = class_name(element.findtext("name"))
    box = around(name, values("xmin", "xmax"), values("ymin", "ymax"))
    return box._replace(x1=box.x1 - 1, y1=box.y1 - 1)  # VOC counts from 1, both ends included
