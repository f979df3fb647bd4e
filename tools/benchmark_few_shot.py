"""Few-shot detection on NEU-DET: three classes are base and three new. See docs/benchmarks.md."""

import argparse
import itertools
import statistics
from dataclasses import replace
from pathlib import Path

from benchmark_detect import write_yolo, yolo
from side_by_side import Finished, ours, row, train, workspace

import tfdefect
from tfdefect.data.dataset import load_dataset
from tfdefect.data.samples import Dataset, Sample
from tfdefect.evaluation.average_precision import measure_boxes
from tfdefect.recipe import DataConfig

BASE, NEW = ("inclusion", "rolled-in_scale", "scratches"), ("crazing", "patches", "pitted_surface")
METHODS = ("few_shot", "detect", "add-classes", "paper", "paper-tuned", "yolo")
PAPER = "fewshot_autoparts_small"


def of_classes(dataset: Dataset, names: tuple[str, ...], split: str) -> list[Sample]:
    """A picture belongs to the class of its first box. Boxes of other classes are dropped."""
    chosen = []
    for sample in dataset.part(split):
        if sample.box_labels[0] in names:
            kept = [name in names for name in sample.box_labels]
            labels = tuple(name for name in sample.box_labels if name in names)
            chosen.append(replace(sample, boxes=sample.boxes[kept], box_labels=labels))
    return chosen


def drawn(dataset: Dataset, names: tuple[str, ...], shots: int, draw: int) -> list[Sample]:
    """`shots` training pictures of each class. Draws 0 to 6 are disjoint."""
    pool = of_classes(dataset, names, "train")
    by_class = ([each for each in pool if each.box_labels[0] == name] for name in names)
    return [sample for samples in by_class for sample in samples[draw::7][:shots]]


def written(dataset: Dataset, samples: list[Sample], names: tuple[str, ...], folder: Path) -> Path:
    write_yolo(replace(dataset, samples=samples), list(names), folder)
    return folder


def map50(run: Path, samples: list[Sample], names: tuple[str, ...]) -> float:
    results = tfdefect.load(run).inspect([each.path for each in samples], min_score=0)
    return measure_boxes(samples, results, list(names))["map50"]


def learn(method: str, data: Path, base: Path, out: Path) -> Finished:
    if method in ("add-classes", "paper"):
        return ours("add-classes", base, "--data", data, "--out", out)
    if method == "paper-tuned":
        return train(PAPER, data, out, f"--set=model.base={base}", "--minutes", 1.5)[1]
    return train(method, data, out, "--minutes", 1, "--set=task=few_shot")[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=METHODS)
    parser.add_argument("--shots", type=int, nargs="*", default=[5, 10])
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument(
        "--set", dest="settings", action="append", default=[], help="for the paper's base training"
    )
    args = parser.parse_args()
    dataset = load_dataset(DataConfig(path=args.set))
    old_test, new_test = (of_classes(dataset, names, "test") for names in (BASE, NEW))
    paper = PAPER, *(f"--set={each}" for each in args.settings)
    starts = {"add-classes": ("detect", "--minutes", 1.5), "paper": paper, "paper-tuned": paper}

    row("Method", "Pictures a class", "New classes, mAP50", "Base classes", "Longest, s")
    with workspace() as scratch:
        known = [each for split in ("train", "val") for each in of_classes(dataset, BASE, split)]
        base_data = written(dataset, known + old_test, BASE, scratch / "base")
        for method, shots in itertools.product(args.methods, args.shots):
            recipe, *options = starts.get(method, [None])
            base, new, old, seconds = scratch / f"base-{recipe}", [], [], []
            if recipe and not base.exists():
                metrics, done = train(recipe, base_data, base, *options)
                row(f"{recipe}, base training", "", "", metrics["map50"], round(done.seconds))
            for draw in range(args.draws):
                few, out = drawn(dataset, NEW, shots, draw), scratch / f"{method}-{shots}-{draw}"
                if method == "yolo":  # it insists on validating, and prints its own row
                    own = [replace(each, split="val") for each in few]
                    alone = replace(dataset, samples=few + own + new_test, classes=list(NEW))
                    yolo(alone, "yolo11n.yaml", 1, out)
                    continue
                data = written(dataset, few, NEW, scratch / f"new-{shots}-{draw}")
                seconds.append(learn(method, data, base, out).seconds)
                new.append(map50(out, new_test, NEW))
                if method == "add-classes":
                    old.append(map50(out, old_test, BASE))
            if new:
                scores = f"{statistics.mean(new):.3f} ({', '.join(f'{each:.3f}' for each in new)})"
                row(method, shots, scores, statistics.mean(old) if old else "", round(max(seconds)))


if __name__ == "__main__":
    main()
