"""What a reader hands to the audit, and the steps that readers share."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tfdefect.data.names import intact
from tfdefect.data.samples import Problem
from tfdefect.data.tree import AmbiguousMatch, Tree
from tfdefect.errors import DefectError

# What parsed JSON or XML raises when a field is absent or of another type than its format says.
MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError)


class Box(NamedTuple):
    label: str
    x1: float
    y1: float
    x2: float
    y2: float


@dataclass
class Entry:
    """A picture and its labels as a file states them, not yet checked.

    label: the class, in formats without boxes.
    relative: whether the boxes are in shares of the picture's sides, not in pixels.
    size: the (height, width) that the label file states.
    """

    path: Path
    source: Path
    label: str = ""
    boxes: list[Box] = field(default_factory=list)
    relative: bool = False
    size: tuple[float, float] | None = None
    split: str | None = None
    group: str | None = None


@dataclass
class Reading:
    root: Path
    boxed: bool
    entries: list[Entry] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def report(self, file: Path, kind: str, message: str, *, left_out: bool = False) -> None:
        self.problems.append(problem(self.root, file, kind, message, left_out=left_out))

    def report_error(self, file: Path, kind: str, error: DefectError) -> None:
        message = str(error).removeprefix(str(file)).lstrip(":, ")
        self.report(file, kind, message, left_out=True)

    def report_missing_picture(self, label_file: Path, name: str) -> None:
        message = f'the picture "{name}" is not under {self.root}. Add it or remove its label.'
        self.report(label_file, "missing_picture", message, left_out=True)

    def report_unlisted(self, pictures: Iterable[Path], label_file: Path) -> None:
        """Count the pictures that lie among labelled ones but that no label file lists."""
        listed = {entry.path for entry in self.entries}
        folders = {path.parent for path in listed}
        if rest := [path for path in pictures if path not in listed and path.parent in folders]:
            message = f"no label for {some(self.root, rest)}; not used. List them to use them."
            self.report(label_file, "unlisted", message)


def problem(root: Path, file: Path, kind: str, message: str, *, left_out: bool = False) -> Problem:
    return Problem(shown(root, file), intact(message), kind, left_out)


def shown(root: Path, path: Path) -> str:
    """`path` as reports name it: from the root, with forward slashes."""
    inside = path != root and path.is_relative_to(root)
    return intact((path.relative_to(root) if inside else path).as_posix())


def some(root: Path, pictures: list[Path]) -> str:
    first = shown(root, pictures[0])
    return (
        f"1 picture ({first})" if len(pictures) == 1 else f"{len(pictures)} pictures ({first}, …)"
    )


def number(value: Any) -> float:
    try:
        if math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError):
        pass
    raise ValueError(f'"{value!s:.40}" is not a number such as 12.5')


def class_name(value: Any) -> str:
    if not isinstance(value, str | int) or not str(value).strip():
        raise ValueError("a class has no name")
    return str(value).encode(errors="replace").decode()


def stated_size(height: Any, width: Any) -> tuple[float, float] | None:
    """Labelling tools write nothing or zero where they do not know the size."""
    size = (number(height or 0), number(width or 0))
    return size if min(size) > 0 else None


def around(label: str, xs: Iterable[Any], ys: Iterable[Any]) -> Box:
    x, y = [number(value) for value in xs], [number(value) for value in ys]
    if not x or len(x) != len(y):
        raise ValueError(f'a shape of class "{label}" lacks coordinates')
    return Box(label, min(x), min(y), max(x), max(y))


def malformed(file: Path, error: Exception, where: str = "") -> DefectError:
    cause = " ".join(str(error).split())
    if isinstance(error, KeyError):
        cause = f"the field {cause} is missing"
    elif isinstance(error, TypeError | AttributeError):
        cause = f"a field is null or of the wrong type ({cause})"
    return DefectError(f"{file}{where}: {cause}. Correct the file or export it again.")


def read_one_file_each(
    tree: Tree,
    files: list[Path],
    parse: Callable[[Path], Entry | str],
    pictures: list[Path] | None = None,
) -> Reading:
    """Read a format with a label file for each picture. A picture without one is a good part.

    parse: gives a file's entry, or the name of its picture if that is missing.
    pictures: those of the data set, where the format lists them.
    """
    reading = Reading(tree.root, boxed=True)
    entries: dict[Path, Entry] = {}
    spoilt = set()
    for file in files:
        try:
            entry = parse(file)
        except AmbiguousMatch:
            raise
        except (DefectError, *MALFORMED) as error:
            known = error if isinstance(error, DefectError) else malformed(file, error)
            reading.report_error(file, "broken_label", known)
            spoilt.add(tree.picture_of(file))  # it must not pass for a good part
            continue
        if isinstance(entry, str):
            reading.report_missing_picture(file, entry)
        elif entry.path in entries:
            entries[entry.path], other = _closer_first(tree, entries[entry.path], entry)
            reading.report_missing_picture(other.source, other.path.name)
        else:
            entries[entry.path] = entry
    if not entries:
        return reading

    if pictures is None:
        pictures = _among(tree, set(entries))
    bare = [path for path in pictures if path not in entries and path not in spoilt]
    if bare and None in spoilt:
        message = "may be the picture of a broken label file. Mend that file."
        for path in bare:
            reading.report(path, "unknown_label", message, left_out=True)
        bare = []
    if bare:
        message = (
            f"no label file for {some(tree.root, bare)}, taken as good parts. "
            "If they have not been labelled yet, label or remove them."
        )
        reading.report(bare[0], "missing_label", message)
    reading.entries = [*entries.values(), *(Entry(path, path) for path in bare)]
    for entry in reading.entries:
        entry.split = tree.split_of(entry.path) or tree.split_of(entry.source)
    return reading


def _closer_first(tree: Tree, first: Entry, second: Entry) -> list[Entry]:
    def rank(entry: Entry) -> tuple[int, ...]:
        return entry.path.stem == entry.source.stem, *tree.closeness(entry.path, entry.source)

    if rank(first) == rank(second):
        raise AmbiguousMatch(
            f"{first.source} and {second.source} both label {first.path}. "
            "Remove one, or give the folder of the labels to use."
        )
    return sorted((first, second), key=rank, reverse=True)


def _among(tree: Tree, labelled: set[Path]) -> list[Path]:
    """The pictures that belong with the labelled ones: not a preview beside their folders."""
    folders = {path.parent for path in labelled}
    whole_tree = tree.root == tree.given
    return [
        path
        for path in tree.pictures
        if path.parent in folders or (whole_tree and path.parent != tree.root)
    ]
