"""`benchmark`: how fast a model inspects, or a recipe trains, on this machine."""

import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tfdefect.errors import DefectError
from tfdefect.jobs.notes import device_of
from tfdefect.jobs.scoring import noise_picture
from tfdefect.quiet import import_tensorflow
from tfdefect.runtime.loading import format_of, load, megabytes, resolve

_FEWEST_CALLS = 5


def benchmark(
    subject: str | Path,
    data: str | Path | None = None,
    *,
    seconds: float = 5.0,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Time a run or an export; or a recipe's training, with `data` and `settings` as in `train`."""
    path = Path(subject)
    is_model = path.is_dir() or (path.suffix and path.suffix not in (".yaml", ".yml"))
    if is_model:
        figures = _inspection(resolve(path), seconds)
    else:
        changes = {**(settings or {}), **({"data.path": data} if data else {})}
        figures = _training(subject, changes, seconds)
    return {"subject": str(subject), **figures, "peak_memory_mb": _peak_memory_mb()}


def _inspection(path: Path, seconds: float) -> dict[str, Any]:
    started = time.perf_counter()
    inspector = load(path)
    card, form = inspector.card, format_of(path)
    picture = noise_picture(card)
    twin = picture if card.references else None
    inspector.inspect(picture, reference=twin)
    cold_start = time.perf_counter() - started

    single = _durations(lambda: inspector.inspect(picture, reference=twin), seconds / 2)
    many = [picture] * int(np.clip(0.2 / np.median(single), 1, 64))
    listed = _durations(lambda: inspector.inspect(list(many), reference=twin), seconds / 2)
    return {
        "format": form,
        "device": device_of(path),
        "picture": f"{picture.shape[1]}×{picture.shape[0]}",
        "cold_start_s": round(cold_start, 3),
        "median_ms": round(1000 * float(np.median(single)), 3),
        "p99_ms": round(1000 * float(np.percentile(single, 99)), 3),
        "images_per_second": round(len(many) / float(np.median(listed)), 1),
        "size_mb": round(megabytes(path), 2),
    }


def _training(source: str | Path, settings: Mapping[str, Any], seconds: float) -> dict[str, Any]:
    from tfdefect.jobs.train import dataset_for
    from tfdefect.recipe_files import load_recipe

    started = time.perf_counter()
    dataset = dataset_for(load_recipe(source, settings))
    import_tensorflow(for_training=True)
    from tfdefect.jobs.preparing import prepare
    from tfdefect.pipeline.batches import batches
    from tfdefect.training.devices import device_name, has_gpu

    recipe = load_recipe(source, settings, gpu=has_gpu())
    plan, stepper = prepare(recipe, dataset)
    if stepper is None or plan.course is None:
        raise DefectError(f"{source}: takes no training steps to time. Benchmark its run instead.")
    rate = recipe.train.optimizer.learning_rate / 100
    stepper(rate)
    first_step = time.perf_counter() - started
    made = iter(batches(plan.course.examples, stepper.batch))
    height, width = next(made)["pixels"].shape[-3:-1]
    # The mean of the later half: batches come in bursts, and the first ones decode their pictures.
    waits = _durations(lambda: next(made), seconds / 2)
    # Last, so that the pipeline is at rest by the exit: a thread still at work would abort it.
    steps = _durations(lambda: stepper(rate), seconds)
    return {
        "format": "recipe",
        "device": device_name(),
        "picture": f"{width}×{height}",
        "parameters": plan.model.count_params(),
        "batch": stepper.batch,
        "first_step_s": round(first_step, 2),
        "training_images_per_second": round(stepper.batch / float(np.median(steps)), 1),
        "pipeline_images_per_second": round(stepper.batch / np.mean(waits[len(waits) // 2 :])),
    }


def _durations(work: Callable[[], object], seconds: float) -> list[float]:
    moments = [time.perf_counter()]
    while len(moments) <= _FEWEST_CALLS or moments[-1] - moments[0] < seconds:
        work()
        moments.append(time.perf_counter())
    return np.diff(moments).tolist()


def _peak_memory_mb() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6)
