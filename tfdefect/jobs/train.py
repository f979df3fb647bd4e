"""`train`: from a recipe to a run folder."""

import errno
import itertools
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tfdefect.cluster import is_chief
from tfdefect.data.dataset import load_dataset
from tfdefect.data.samples import Dataset
from tfdefect.data.saved_split import as_saved, write_split
from tfdefect.data.trainable import with_every_class_trained, without_holding_out
from tfdefect.errors import DefectError, Interrupted
from tfdefect.files import staged
from tfdefect.jobs.notes import note, note_dataset
from tfdefect.quiet import import_tensorflow
from tfdefect.recipe import Recipe
from tfdefect.recipe_files import LIMITS, dotted, find_recipe, load_recipe, recipe_yaml
from tfdefect.run import (
    RECIPE_FILE,
    SPLIT_FILE,
    Run,
    default_folders,
    is_unfinished,
    locked,
    new_run_folder,
    require_unused,
)

_TRIAL_MINUTES = 2.7
# What a resumed run may change: these leave its result alone, or only its length.
_FREE_ON_RESUME = (
    "data.path",
    "data.references",
    "train.minutes",
    "train.cache_gb",
    "train.save_seconds",
)


def train(
    recipe: str | Path,
    data: str | Path | None = None,
    *,
    out: str | Path | None = None,
    minutes: float | None = None,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
    started: float | None = None,
) -> Run:
    """Train a packaged recipe, given by name, or a recipe file.

    minutes: bounds the whole call, counted from `started` on `time.monotonic` if that is given.
    settings: changes to the recipe by dotted key, such as `{"train.seed": 1}`.
    resume: go on with the run in `out`, or this recipe's latest; if there is none, start it.
    """
    started = started or time.monotonic()
    arguments = {"data.path": data, "train.minutes": minutes}
    changes = {**(settings or {}), **{k: v for k, v in arguments.items() if v is not None}}
    resolved, name = _resolve(recipe, changes), find_recipe(recipe).stem
    folder = None if out is None else Path(out)
    earlier = _earlier_run(folder, name) if resume else None
    with ExitStack() as held:
        if earlier:
            resolved = _stored_recipe(earlier, recipe, changes)
            if not is_unfinished(earlier):
                as_saved(dataset_for(resolved), earlier / SPLIT_FILE)  # refuses other data
                note(f"{earlier}: is finished already.")
                return Run(earlier)
            if is_chief():
                held.enter_context(locked(earlier))
        elif folder and is_chief():
            require_unused(folder)

        dataset = _read_while_importing(resolved)
        if earlier and (earlier / SPLIT_FILE).exists():
            dataset = as_saved(dataset, earlier / SPLIT_FILE)
        note_dataset(dataset)
        from tfdefect.jobs.session import Session
        from tfdefect.training.devices import has_gpu

        if has_gpu() and not earlier:
            resolved = _resolve(recipe, changes, gpu=True)
        session = Session(resolved, dataset, started)
        if not is_chief():
            folder = earlier or folder or next(f for f in default_folders(name) if not f.exists())
            session.assist(folder)
            return Run(folder)
        text = recipe_yaml(resolved).encode()
        folder = earlier or held.enter_context(new_run_folder(folder, name, text))
        go_on = f"To go on, give the same command with --out {folder} --resume."
        try:
            with staged(folder / SPLIT_FILE) as draft:
                write_split(dataset, draft)
            session.run(folder)
        except Interrupted as stop:
            raise Interrupted(f"{stop} {go_on}") from None
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise Interrupted(f"{folder}: the disk is full. Make room there. {go_on}") from None
    return Run(folder)


def dataset_for(recipe: Recipe) -> Dataset:
    if recipe.task == "few_shot" and recipe.data.path:
        dataset = load_dataset(recipe.data, need_boxes=True, for_training=False)
        return with_every_class_trained(without_holding_out(dataset))
    return load_dataset(
        recipe.data, need_boxes=recipe.gives == "detect", good_alone=recipe.task == "anomaly"
    )


def _read_while_importing(recipe: Recipe) -> Dataset:
    """TensorFlow takes seconds to import, on one core; the others read the pictures meanwhile."""
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(dataset_for, recipe)
        if not wait([reading], timeout=0.1).done:
            import_tensorflow(for_training=True)
        dataset = reading.result()
    import_tensorflow(for_training=True)
    return dataset


def _resolve(source: str | Path, changes: Mapping[str, Any], *, gpu: bool = False) -> Recipe:
    """A paper's schedule takes hours, which drawn pictures are not worth: they get a trial."""
    recipe = load_recipe(source, changes, gpu=gpu)
    config, asked = recipe.train, any(f"train.{limit}" in changes for limit in LIMITS)
    if recipe.data.path or asked or not any(getattr(config, limit) for limit in LIMITS):
        return recipe
    minutes = min(config.minutes or _TRIAL_MINUTES, _TRIAL_MINUTES)
    return recipe.model_copy(update={"train": config.model_copy(update={"minutes": minutes})})


def _earlier_run(out: Path | None, name: str) -> Path | None:
    folders = [out] if out else itertools.takewhile(Path.exists, default_folders(name))
    runs = [folder for folder in folders if (folder / RECIPE_FILE).is_file()]
    return next(reversed([run for run in runs if is_unfinished(run)] or runs), None)


def _stored_recipe(run: Path, source: str | Path, changes: Mapping[str, Any]) -> Recipe:
    """The recipe that `run` began with, on either kind of device. The command must agree."""
    stored = dict(dotted(load_recipe(run / RECIPE_FILE)))
    given, on_gpu = (dict(dotted(_resolve(source, changes, gpu=gpu))) for gpu in (False, True))
    free = {key: given[key] for key in _FREE_ON_RESUME if given[key] is not None}
    for key, old in stored.items():
        # `--minutes` drops a recipe's other limits, but a resumed run keeps them.
        dropped = key.removeprefix("train.") in LIMITS and given[key] is None
        if key in _FREE_ON_RESUME or dropped or old in (given.get(key), on_gpu.get(key)):
            continue
        raise DefectError(
            f"{run}: began with {key}={old}, so it cannot go on with {given.get(key)}. Give the "
            f"command that started it, or {run / RECIPE_FILE} as the recipe; or train a new run."
        )
    kept = {f"train.{limit}": stored[f"train.{limit}"] for limit in LIMITS}
    return load_recipe(run / RECIPE_FILE, kept | free)
