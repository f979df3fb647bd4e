"""`predict`: results for files and folders, with drawings and a table beside them."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfdefect.data.images import as_png, find_images, read_image
from tfdefect.data.spreadsheet import as_text
from tfdefect.errors import DefectError
from tfdefect.files import require_new, unused_sibling
from tfdefect.jobs.notes import note
from tfdefect.results import Result
from tfdefect.runtime.loading import load
from tfdefect.runtime.watching import follow


def predict(
    model: str | Path,
    sources: Sequence[Path],
    *,
    min_score: float | None = None,
    references: Path | None = None,
    draw: Path | None = None,
    table: Path | None = None,
    watch: bool = False,
) -> Iterator[Result]:
    """One result for each picture, in the order of `sources`. With `watch`, they never end."""
    if table:
        require_new(table)
    for source in sources:
        if watch and not source.is_dir():
            raise DefectError(f"{source}: is not a folder. --watch follows folders.")
        if watch and draw and draw.resolve() == source.resolve():
            raise DefectError(f"{draw}: is being watched. Give --draw a folder of its own.")

    def listed() -> list[Path]:
        return [
            each for source in sources for each in _pictures_in(source, draw, required=not watch)
        ]

    pictures, inspector = listed(), load(model)

    def judge(some: Sequence[Path]) -> Iterator[Result]:
        return inspector.stream(((each, references) for each in some), min_score, heat=bool(draw))

    results = follow(listed, judge) if watch else judge(pictures)
    if draw:
        results = _drawing(results, draw)
    return _tabulating(results, table) if table else results


def _pictures_in(source: Path, drawings: Path | None, *, required: bool) -> list[Path]:
    if not source.is_dir():
        return [source]
    pictures = find_images(source)
    if drawings and source.resolve() in drawings.resolve().parents:
        pictures = [each for each in pictures if drawings.resolve() not in each.resolve().parents]
    if required and not pictures:
        raise DefectError(
            f"{source}: has no pictures. Name a folder with JPEG, PNG, BMP or TIFF files."
        )
    return pictures


def _drawing(results: Iterator[Result], folder: Path) -> Iterator[Result]:
    from tfdefect.evaluation.drawing import draw_result

    folder.mkdir(parents=True, exist_ok=True)
    for result in results:
        if result["verdict"] != "error":
            source = Path(result["image"] or "")
            try:
                drawing = as_png(draw_result(read_image(source), result))
                unused_sibling(folder / source.stem, ".png").write_bytes(drawing)
            except DefectError as error:  # a line may move a picture as soon as it is judged
                note(f"Not drawn: {error}")
        result.pop("heat", None)
        yield result


def _tabulating(results: Iterator[Result], path: Path) -> Iterator[Result]:
    path.parent.mkdir(parents=True, exist_ok=True)
    # The byte-order mark makes Excel read names as UTF-8.
    with path.open("x", encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("image", "verdict", "label", "score", "defects", "error"))
        for result in results:
            defects = "; ".join(
                f"{each['label']} {each['score']:.3f} {each['box']}"
                for each in result.get("defects", [])
            )
            image, label, error = (str(result.get(key, "")) for key in ("image", "label", "error"))
            texts = [as_text(text) for text in (image, result["verdict"], label, defects, error)]
            writer.writerow((*texts[:3], result.get("score", ""), *texts[3:]))
            file.flush()
            yield result
