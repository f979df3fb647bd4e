"""Follows a folder that a camera writes into. It polls, as network shares send no events."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfdefect.errors import DefectError
from tfdefect.results import Result

_POLL_SECONDS = 0.05
SETTLE_SECONDS = 0.25  # A file must stay unchanged so long before it is read,
PATIENCE_SECONDS = 10.0  # and so long before a failure to read it is final.


@dataclass
class _File:
    stamp: tuple[int, int] | None
    since: float
    due: float | None


def follow(
    listed: Callable[[], list[Path]], judge: Callable[[Sequence[Path]], Iterator[Result]]
) -> Iterator[Result]:
    """A result for each picture that is or becomes whole, and another if it is written again."""
    files: dict[Path, _File] = {}
    readable = time.monotonic()
    while True:
        now, earlier, files = time.monotonic(), files, {}
        try:
            paths, readable = listed(), now
        except DefectError:  # a sub-folder went while it was read
            if now > readable + PATIENCE_SECONDS:
                raise
            paths = list(earlier)
        for path in paths:
            known, stamp = earlier.get(path), _stamp(path)
            unchanged = known and known.stamp == stamp
            files[path] = earlier[path] if unchanged else _File(stamp, now, now + SETTLE_SECONDS)
        scanning = time.monotonic() - now
        ready = [path for path, file in files.items() if file.due and file.due <= now]
        for path, result in zip(ready, judge(ready), strict=True):
            file = files[path]
            if _stamp(path) not in (file.stamp, None):  # written to while it was read
                continue
            if result["verdict"] == "error" and now < file.since + PATIENCE_SECONDS:
                file.due = file.since + PATIENCE_SECONDS
                continue
            file.due = None
            yield result
        time.sleep(max(_POLL_SECONDS, scanning))


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
