"""Times every command and every form of a model, from start-up to exit. See docs/benchmarks.md.

Each JOB is RECIPE=DATA. Training takes a few steps, so its column is the time around them.
"""

import argparse
import time
from pathlib import Path

from side_by_side import copy_into, ours, row, train, workspace

import tfdefect
from tfdefect.data.dataset import load_dataset
from tfdefect.recipe import DataConfig

FORMS = {"SavedModel": ["savedmodel"], "TFLite": ["tflite"], "int8": ["tflite", "--int8"]}
PREDICTED_PIXELS = 30e6


def measure(recipe: str, data: Path, steps: int, scratch: Path) -> None:
    run, name = scratch / "run", f"{recipe}, {data.name}"
    checked = ours("check", data, check=False)
    metrics, done = train(recipe, data, run, f"--set=train.steps={steps}")
    around = done.seconds - metrics["training"]["seconds"]
    row(name, f"check {checked.seconds:.1f} s", f"around training {around:.1f} s", done.peak_gb)
    samples = load_dataset(DataConfig(path=data), for_training=False).samples
    count = min(500, max(4, int(PREDICTED_PIXELS // (samples[0].size[0] * samples[0].size[1]))))
    for sample in samples[:count]:
        copy_into(scratch / "folder" / sample.label, sample.path)
    models = {"run": (str(run), 0.0)}
    for form, options in FORMS.items():
        done = ours("export", run, "--format", *options, check=False)
        models[form] = done.output.strip(), done.seconds
    for form, (model, exporting) in models.items():
        if not model:
            row("", form, f"{exporting:.1f}", "refused")
            continue
        done = ours("predict", model, scratch / "folder")
        inspector, times = tfdefect.load(model), []
        for sample in samples[: min(count, 40)]:
            before = time.perf_counter()
            inspector.inspect(sample.path)
            times.append(1000 * (time.perf_counter() - before))
        files = sorted(scratch.glob("folder/*/*"))
        before = time.perf_counter()
        inspector.inspect(files)
        rate = len(files) / (time.perf_counter() - before)
        figures = exporting, done.seconds, sorted(times)[len(times) // 2], rate
        row(f"{len(files)} pictures", form, *(f"{each:.1f}" for each in figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+")
    parser.add_argument("--steps", type=int, default=60)
    args = parser.parse_args()
    row("", "Form", "export, s", "predict, s", "inspect(file), ms", "inspect(files), a second")
    with workspace() as scratch:
        for number, job in enumerate(args.jobs):
            recipe, data = job.split("=", 1)
            measure(recipe, Path(data), args.steps, scratch / str(number))


if __name__ == "__main__":
    main()
