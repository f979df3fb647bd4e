"""Pair a picture with its flawless twin, or with the one golden picture."""

from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from tfdefect.data.images import find_images
from tfdefect.data.names import fold, intact
from tfdefect.data.tree import AmbiguousMatch, absolute
from tfdefect.errors import DefectError


def find_reference(image: Path, references: Path) -> Path:
    """references: one golden picture, or a folder with a twin of the same stem for each picture."""
    image, references = absolute(Path(image)), absolute(Path(references))
    if not references.exists():
        raise DefectError(
            f"{references} does not exist. Give a golden picture or a folder of twins."
        )
    if not references.is_dir():
        return references
    # On a running line twins are added, which changes their folder's time and renews the index.
    stem = fold(intact(image.stem))
    twins = _index(references, references.stat().st_mtime_ns).get(stem)
    if not twins:
        changed = max(each.stat().st_mtime_ns for each in _folders(references))
        twins = _index(references, changed).get(stem)
    if not twins:
        raise DefectError(
            f"{image} has no twin in {references}. Add a flawless picture named {image.name} there."
        )

    def shared_folders(twin: Path) -> int:
        return len(set(twin.parts[len(references.parts) : -1]) & set(image.parts[:-1]))

    best, *others = sorted(twins, key=shared_folders, reverse=True)
    if others and shared_folders(others[0]) == shared_folders(best):
        raise AmbiguousMatch(
            f"{image} has two twins, {best} and {others[0]}. Remove one, or give its sub-folder."
        )
    return best


def _folders(top: Path) -> list[Path]:
    return list(filter(Path.is_dir, _listed_folders(top, top.stat().st_mtime_ns)))


@lru_cache(maxsize=8)
def _listed_folders(top: Path, _changed: int) -> list[Path]:
    return list(top.glob("**/"))


@lru_cache(maxsize=8)
def _index(folder: Path, _changed: int) -> dict[str, list[Path]]:
    twins = defaultdict(list)
    for path in find_images(folder):
        twins[fold(intact(path.stem))].append(path)
    return dict(twins)
