"""Draws the README's picture: a detector's results on synthetic parts that it has not seen.

RUN is from `tfdefect train detect`, without `--data`.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import tfdefect
from tfdefect.data.dataset import load_dataset
from tfdefect.data.images import read_image
from tfdefect.evaluation.drawing import draw_result
from tfdefect.recipe import DataConfig

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "results.jpg"


def main(run: str) -> None:
    first = {each.label: each for each in reversed(load_dataset(DataConfig()).part("test"))}
    pictures = [read_image(first[label].path) for label in sorted(first)]
    pictures.append(cv2.GaussianBlur(pictures[0], (0, 0), 8))
    results = tfdefect.load(run).inspect(pictures)
    panels = [draw_result(*pair, side=256) for pair in zip(pictures, results, strict=True)]
    spaced = [np.pad(each, [(0, 0), (0, 6), (0, 0)], constant_values=255) for each in panels]
    Image.fromarray(np.hstack(spaced)[:, :-6]).save(PICTURE, quality=88)


if __name__ == "__main__":
    main(*sys.argv[1:])
