"""Few-shot detection on NEU-DET: three classes are base and three new. See docs/benchmarks.md."""

import argparse
import statistics
from dataclasses import replace
from pathlib import Path

from benchmark_detect import write_yolo, yolo
from side_by_side import ours, row, train, workspace

import tfdefect
from tfdefect.data.dataset import load_dataset
from tfdefect.data.samples import Dataset, Sample
from tfdefect.evaluation.average_precision import measure_boxes
from tfdefect.recipe import DataConfig

BASE, NEW = ("inclusion", "rolled-in_scale", "scratches"), ("crazing", "patches", "pitted_surface")
METHODS = ("few_shot", "detect", "add-classes", "paper", "yolo")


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=METHODS)
    parser.add_argument("--shots", type=int, nargs="*", default=[5, 10])
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--base-minutes", type=float, default=25, help="for the paper's model")
    parser.add_argument("--set", dest="settings", action="append", default=[], help="for it too")
    args = parser.parse_args()
    dataset = load_dataset(DataConfig(path=args.set))
    old_test, new_test = (of_classes(dataset, names, "test") for names in (BASE, NEW))

    row("Method", "Pictures a class", "New classes, mAP50", "Base classes", "Longest, s")
    with workspace() as scratch:
        base = [each for split in ("train", "val") for each in of_classes(dataset, BASE, split)]
        base_data = written(dataset, base + old_test, BASE, scratch / "base")
        starts = {
            "add-classes": ("detect", "--minutes", 1.5),
            "paper": ("fewshot_autoparts_small", "--minutes", args.base_minutes),
        }
        for method in args.methods:
            start = scratch / f"base-{method}"
            if method in starts:
                recipe, *options = starts[method]
                options += [f"--set={each}" for each in args.settings if method == "paper"]
                metrics, done = train(recipe, base_data, start, *options)
                row(f"{recipe}, base training", "", "", metrics["map50"], round(done.seconds))
            for shots in args.shots:
                new, old, seconds = [], [], []
                for draw in range(args.draws):
                    few = drawn(dataset, NEW, shots, draw)
                    if method == "yolo":  # it insists on validating
                        own = [replace(each, split="val") for each in few]
                        alone = replace(dataset, samples=few + own + new_test, classes=list(NEW))
                        yolo(alone, "yolo11n.yaml", 1, scratch / f"yolo-{shots}-{draw}")
                        continue
                    data = written(dataset, few, NEW, scratch / f"new-{shots}-{draw}")
                    out = scratch / f"{method}-{shots}-{draw}"
                    if method in starts:
                        done = ours("add-classes", start, "--data", data, "--out", out)
                        old.append(map50(out, old_test, BASE))
                    else:
                        options = ("--minutes", 1, "--set=task=few_shot")
                        _, done = train(method, data, out, *options)
                    new.append(map50(out, new_test, NEW))
                    seconds.append(done.seconds)
                if new:
                    draws = ", ".join(f"{each:.3f}" for each in new)
                    kept = statistics.mean(old) if old else ""
                    row(
                        method,
                        shots,
                        f"{statistics.mean(new):.3f} ({draws})",
                        kept,
                        round(max(seconds)),
                    )


if __name__ == "__main__":
    main()
