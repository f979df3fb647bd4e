"""From pictures to results, whatever executes the graph."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import overload

import numpy as np

from tfdefect.card import Card
from tfdefect.cores import usable_cores
from tfdefect.data.images import read_image
from tfdefect.errors import DefectError
from tfdefect.pixels import fit
from tfdefect.results import Result
from tfdefect.runtime import search, windows
from tfdefect.runtime.answers import Arrays, Seen, result_of
from tfdefect.runtime.twins import twin_of

Source = str | Path | bytes | np.ndarray
Pair = tuple[Source, Source | None]
# Executes the inference graph on a batch: from its named inputs to its named outputs.
Engine = Callable[[Arrays], Arrays]

_BATCH_PIXELS = 500_000
_MIN_BATCH, _MAX_BATCH = 2, 16  # See `cores.needs_pairs`.
_MAX_WORKERS = 4


class Inspector:
    """A loaded model. Get one from `tfdefect.load`. Several threads may share it.

    exported: an export tiles the pictures that a run would search.
    """

    def __init__(
        self,
        card: Card,
        engine: Engine,
        golden: np.ndarray | None = None,
        *,
        exported: bool = False,
    ) -> None:
        self.card = card
        self._engine = engine
        self._golden = golden
        self._exported = exported
        self._batch = int(np.clip(_BATCH_PIXELS // np.prod(card.size), _MIN_BATCH, _MAX_BATCH))

    @overload
    def inspect(
        self,
        pictures: Source,
        *,
        reference: Source | None = ...,
        min_score: float | None = ...,
        heat: bool = ...,
    ) -> Result: ...

    @overload
    def inspect(
        self,
        pictures: list[Source] | tuple[Source, ...],
        *,
        reference: Source | list[Source] | None = ...,
        min_score: float | None = ...,
        heat: bool = ...,
    ) -> list[Result]: ...

    def inspect(
        self,
        pictures: Source | list[Source] | tuple[Source, ...],
        *,
        reference: Source | list[Source] | None = None,
        min_score: float | None = None,
        heat: bool = False,
    ) -> Result | list[Result]:
        """Judge a path, encoded bytes, or an RGB or grey array; a list gives a list.

        A picture that cannot be judged gets the verdict `error`; nothing is raised.
        reference: for a model trained with references: a flawless twin, a folder of twins, or a
            list with one twin for each picture.
        min_score: also list the boxes down to this score. It changes no verdict.
        heat: add the heat map, if the model makes one.
        """
        many = pictures if isinstance(pictures, list | tuple) else [pictures]
        twins = reference if isinstance(reference, list) else [reference] * len(many)
        if len(twins) != len(many):
            raise DefectError(f"{len(many)} pictures came with {len(twins)} references.")
        if many is pictures:
            return list(self.stream(zip(many, twins, strict=True), min_score, heat))
        return result_of(self._see([(many[0], twins[0])])[0], self.card, min_score, heat)

    def stream(
        self, pairs: Iterable[Pair], min_score: float | None = None, heat: bool = False
    ) -> Iterator[Result]:
        """Results of (picture, reference) pairs, in order."""
        return (result_of(seen, self.card, min_score, heat) for seen in self.look(pairs))

    def look(self, pairs: Iterable[Pair]) -> Iterator[Seen]:
        """The graph's own outputs. A few batches are decoded and run at once, however many wait."""
        pairs, workers = iter(pairs), min(_MAX_WORKERS, usable_cores())
        ahead: deque[Future[list[Seen]]] = deque()
        with ThreadPoolExecutor(workers) as pool:
            while batch := list(itertools.islice(pairs, self._batch)):
                ahead.append(pool.submit(self._see, batch))
                if len(ahead) > workers:
                    yield from ahead.popleft().result()
            while ahead:
                yield from ahead.popleft().result()

    def windows_of(
        self, pairs: Iterable[Pair], seen: list[Seen]
    ) -> Iterator[tuple[Seen, np.ndarray]]:
        """The graph's inputs, each with the entry of `seen` that is added for its picture."""
        card = self.card
        for source, reference in pairs:
            seen.append(entry := Seen(str(source) if isinstance(source, str | Path) else None))
            try:
                picture = read_image(source)
                twin = twin_of(source, reference, card, self._golden)
                pixels = fit(picture, card, entry.name or "The picture", twin)
            except DefectError as error:
                entry.error = str(error)
                continue
            entry.size, entry.fitted, entry.windows = (
                picture.shape,
                pixels.shape,
                self._cover(pixels),
            )
            for window in entry.windows:
                yield entry, windows.cut(pixels, window, card.pixel_mean)

    def _cover(self, pixels: np.ndarray) -> np.ndarray:
        card = self.card
        if card.searches:
            return (search.tiles if self._exported else search.searched)(pixels, card.size)
        if pixels.shape[:2] == card.size:
            return np.array([[0, 0, *card.size[::-1]]])
        return windows.cover(pixels.shape, card.size)

    def _see(self, pairs: list[Pair]) -> list[Seen]:
        seen: list[Seen] = []
        parts, names = self.windows_of(pairs, seen), self.card.inputs
        while batch := list(itertools.islice(parts, self._batch)):
            stacked, depth = np.stack([pixels for _, pixels in batch]), self.card.channels
            inputs = {
                name: stacked[..., n * depth : (n + 1) * depth] for n, name in enumerate(names)
            }
            try:
                outputs = self._engine(inputs)
            except DefectError as error:
                for entry, _ in batch:
                    entry.error = str(error)
                continue
            for row, (entry, _) in enumerate(batch):
                entry.rows.append({name: values[row] for name, values in outputs.items()})
        return seen
