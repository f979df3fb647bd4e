"""The user's cache folder, where drawn and fetched pictures are kept."""

import os
from collections.abc import Callable
from pathlib import Path

import platformdirs

from tfdefect.errors import DefectError
from tfdefect.files import staged


def cache_folder() -> Path:
    return Path(os.environ.get("TFDEFECT_CACHE") or platformdirs.user_cache_dir("tfdefect"))


def build_once(folder: Path, fill: Callable[[Path], object]) -> Path:
    """Have `fill` write `folder` unless it exists. It appears whole or not at all."""
    if folder.is_dir():
        return folder
    try:
        with staged(folder) as draft:
            draft.mkdir()
            fill(draft)
    except OSError as error:
        if not folder.is_dir():  # otherwise another process was quicker
            raise DefectError(
                f"{folder} cannot be written: {error.strerror}. "
                "Make room there, or set TFDEFECT_CACHE to another folder."
            ) from None
    return folder
