"""The files of a data set, and which picture a label means."""

import operator
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from tfdefect.data.files import PICTURE_SUFFIXES, is_picture, walk
from tfdefect.data.names import fold, intact, split_named
from tfdefect.errors import DefectError

REFERENCES = "references"
_NOT_PARTS = frozenset(
    {REFERENCES, "masks", "ground_truth", "segmentationclass", "segmentationobject"}
)
_FEW = 16  # ranking more namesakes for each label would take quadratic time


class AmbiguousMatch(DefectError):
    """A label fits two pictures. Leaving one file out would hide a fault of the whole layout."""


class Tree:
    """`given` is the folder or label file that the user named; `root` holds the pictures."""

    def __init__(self, given: Path, references: Path | None = None) -> None:
        self.given = absolute(given)
        self.is_file = not self.given.is_dir()
        if not self.given.exists():
            raise DefectError(f"{given} does not exist. Give a folder of pictures or a label file.")
        self._references = absolute(references).parts if references else None
        self._walked: dict[Path, list[Path]] = {}

    def files_under(self, folder: Path) -> list[Path]:
        if folder not in self._walked:
            self._walked[folder] = list(walk(folder))
        return self._walked[folder]

    def label_files(self, *suffixes: str) -> list[Path]:
        files = [self.given] if self.is_file else self.files_under(self.given)
        return [path for path in files if path.suffix.lower() in suffixes]

    def pictures_under(self, folder: Path) -> list[Path]:
        """Pictures of parts: neither masks nor references."""
        depth, references = len(folder.parts), self._references
        return [
            path
            for path in self.files_under(folder)
            if is_picture(path)
            and _NOT_PARTS.isdisjoint(map(str.lower, path.parts[depth:-1]))
            and not (references and path.parts[: len(references)] == references)
        ]

    @cached_property
    def root(self) -> Path:
        folder = self.given.parent if self.is_file else self.given
        if any(map(is_picture, self.files_under(folder))):
            return folder
        # Labels sit in a sibling of the pictures' folder: `annotations`, or `labels/train`.
        return folder.parent.parent if split_named(folder.name) else folder.parent

    @cached_property
    def pictures(self) -> list[Path]:
        return self.pictures_under(self.root)

    def folders(self, path: Path) -> tuple[str, ...]:
        """The folders between the root and `path`."""
        depth = len(self.root.parts)
        return path.parts[depth:-1] if path.parts[:depth] == self.root.parts else ()

    def split_of(self, path: Path) -> str | None:
        return next(filter(None, map(split_named, self.folders(path))), None)

    def has_picture(self, stem: str) -> bool:
        return _key(stem) in self._by_stem

    def picture_of(self, label_file: Path, hint: str = "") -> Path | None:
        """The picture with the label file's own stem. `hint` decides between extensions."""
        found = self._named(_key(label_file.stem), map(_key, self.folders(label_file)))
        if not found:  # a.jpg.json
            return self.locate(label_file.stem, label_file)
        if len(found) > 1:  # lot7/labels/1.xml means none of the other lots' 1.png
            found = [path for path in found if not self._in_other_lot(path, label_file)]
        suffix = Path(hint).suffix.lower()
        return self._best(
            found,
            label_file,
            label_file.stem,
            lambda path: (
                *self.closeness(path, label_file),
                path.stem == label_file.stem,
                path.suffix.lower() == suffix,
            ),
        )

    def locate(self, name: str, label_file: Path, split: str | None = None) -> Path | None:
        """The picture that `label_file` calls `name`, which may be a path of another computer.

        split: the one that the label belongs to; it decides between pictures of one name.
        """
        name = name.strip().replace("\\", "/")
        for base in (label_file.parent, self.root):
            # os.path, unlike Path, answers False for names that no file system allows.
            direct = os.path.normpath(os.path.join(base, name))  # noqa: PTH118
            if os.path.isfile(direct):  # noqa: PTH113
                return Path(direct)
        *folders, last = [_key(part) for part in name.split("/")]
        stem, dot, suffix = last.rpartition(".")
        found = self._named(stem if dot + suffix in PICTURE_SUFFIXES else last, folders[-2:])
        if folders and folders[-1] in self._folder_names:  # good/1.png never means bad/1.png
            found = [path for path in found if folders[-1] in map(_key, path.parts[:-1])]
        return self._best(
            found,
            label_file,
            name,
            lambda path: (
                _common_start(folders[::-1], [_key(part) for part in path.parts[-2::-1]]),
                split is not None and split == self.split_of(path),
                *self.closeness(path, label_file),
                _key(path.name) == last,
            ),
        )

    def closeness(self, picture: Path, label_file: Path) -> tuple[int, ...]:
        """Greater for a picture beside the label file, or in folders of the same names."""
        ours, theirs = self.folders(picture), self.folders(label_file)
        split = self.split_of(label_file)
        return (
            ours == theirs,
            len(set(ours) & set(theirs)),
            split is not None and split == self.split_of(picture),
        )

    def _in_other_lot(self, picture: Path, label_file: Path) -> bool:
        """Whether the folders differ in more than `images` against `labels`."""
        ours, theirs = (
            {split_named(name) or name for name in self.folders(path)}
            for path in (picture, label_file)
        )
        return len(ours - theirs) > 1 and len(theirs - ours) > 1

    def _named(self, stem: str, folders: Iterable[str]) -> list[Path]:
        """Pictures of this stem. If every lot has one, those in the most telling of `folders`."""
        found = self._by_stem.get(stem, [])
        if len(found) <= _FEW:
            return found
        narrower = (self._by_stem_and_folder.get((stem, name)) for name in folders)
        return min(filter(None, narrower), key=len, default=found)

    @cached_property
    def _by_stem_and_folder(self) -> dict[tuple[str, str], list[Path]]:
        index = defaultdict(list)
        for path in self.pictures:
            for name in set(map(_key, self.folders(path))):
                index[_key(path.stem), name].append(path)
        return dict(index)

    def _best(
        self, found: list[Path], label_file: Path, name: str, rank: Callable[[Path], tuple]
    ) -> Path | None:
        if split := self.split_of(label_file):
            found = [path for path in found if self.split_of(path) in (None, split)]
        if len(found) > 1:
            found = sorted(found, key=rank, reverse=True)
            if rank(found[0]) == rank(found[1]):
                raise AmbiguousMatch(
                    f'{label_file}: "{name}" is ambiguous: it could be {found[0]} or {found[1]}. '
                    "Give the picture's folder and extension in the label, or rename one of them."
                )
        return found[0] if found else None

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self.pictures:
            index[_key(path.stem)].append(path)
        return dict(index)

    @cached_property
    def _folder_names(self) -> set[str]:
        return {_key(name) for name in {path.parts[-2] for path in self.pictures}}


def absolute(path: Path) -> Path:
    # Not resolve(): a linked picture belongs to the class of the folder that holds the link.
    return Path(os.path.abspath(path.expanduser()))  # noqa: PTH100


def _key(name: str) -> str:
    return fold(intact(name))


def _common_start(first: list[str], second: list[str]) -> int:
    return sum(1 for _ in takewhile(bool, map(operator.eq, first, second)))
