"""`add-classes`: a finished run, taught more classes from a few pictures."""

import shlex
import shutil
import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from tfdefect.card import CARD_FILE, GOLDEN_FILE, Card
from tfdefect.data.dataset import load_dataset
from tfdefect.data.samples import Dataset, Sample
from tfdefect.data.saved_split import EARLIER, fingerprints, without_seen, write_split
from tfdefect.data.trainable import without_holding_out
from tfdefect.errors import DefectError, Interrupted
from tfdefect.evaluation.thresholds import Decision
from tfdefect.evaluation.wording import class_scores, fails_from
from tfdefect.files import staged
from tfdefect.jobs.figures import write_figures
from tfdefect.jobs.labelled import in_model_classes
from tfdefect.jobs.notes import note, note_problems
from tfdefect.jobs.scoring import readings_of
from tfdefect.quiet import import_tensorflow
from tfdefect.recipe import DataConfig, DecisionConfig, Recipe
from tfdefect.recipe_files import load_recipe, recipe_yaml
from tfdefect.run import RECIPE_FILE, REPLAY_FILE, SPLIT_FILE, Run, derived_folder
from tfdefect.runtime.attachments import inspector_from, read_attachments, read_card

_CLOSING_SHARE = 0.7  # Of the time that starting took: both are mostly tracing and Python.


def add_classes(
    run: str | Path,
    data: str | Path,
    *,
    out: str | Path | None = None,
    minutes: float | None = None,
    references: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    started: float | None = None,
) -> Run:
    """A new run that also knows the classes in `data`. `run` stays as it is.

    data: a few pictures of each new class, and good parts if there are any. A `test` split, which
        may hold old classes too, is only measured.
    references: the folder of flawless twins, for a model that was trained with one.
    minutes, settings: change the `few_shot` recipe, by which a detector's new classes train.
    """
    started, source = started or time.monotonic(), Path(run)
    folder, old = derived_folder(source, out, "extended"), read_card(source, source)
    if old.task == "anomaly" or old.searches:
        raise DefectError(
            f"{run}: only detectors, and classifiers of whole pictures, can learn more classes. "
            "Train the few_shot recipe on the new pictures."
        )
    stored = load_recipe(source / RECIPE_FILE)
    recipe = _branch_recipe(stored, minutes, settings or {})
    golden = (source / GOLDEN_FILE).resolve() if old.references == GOLDEN_FILE else None
    if old.references and not (golden or references):
        raise DefectError(f"{run}: compares with flawless twins. Name theirs with --references.")
    twins = golden or (Path(references).resolve() if old.references and references else None)
    # A classifier's good folder may have any usual name; boxed parts are good by having no box.
    good = old.good if old.task == "detect" else None
    config = DataConfig(path=Path(data).resolve(), good=good, references=twins)
    dataset = load_dataset(config, need_boxes=old.task == "detect", for_training=False)
    earlier = fingerprints(source / SPLIT_FILE, "train", EARLIER)
    dataset = _with_unseen_tests(without_holding_out(dataset), earlier)
    note_problems(dataset)
    names = _new_classes(dataset, old)
    card = replace(old, classes=[*old.classes, *names])
    respelt = replace(dataset, samples=in_model_classes(dataset, card))
    train = respelt.part("train")
    note(f"Learning {', '.join(names)} from {len(train):,} pictures, into {folder}")

    import_tensorflow(for_training=True)
    from tfdefect.export.graph import InferenceGraph
    from tfdefect.jobs.extension import Extension
    from tfdefect.jobs.memories import replay_of, save_replay
    from tfdefect.runtime.engines import graph_engine, load_graph, save_graph

    known, replay = load_graph(source, old), load_file(source / REPLAY_FILE)["cells"]
    closing = 3 + _CLOSING_SHARE * (time.monotonic() - started)
    closing += 5e-8 * sum(np.prod(sample.size) for sample in dataset.samples)
    deadline = recipe.train.minutes and started + 60 * recipe.train.minutes - closing
    alone = replace(old, classes=[*filter(None, [old.good]), *names])
    with staged(folder) as draft:
        draft.mkdir()
        try:
            model, outcome = Extension(known, replay, alone, train, recipe, deadline).learn(draft)
        except Interrupted:
            raise Interrupted("Stopped. Nothing was written.") from None
        graph = InferenceGraph(model, card)
        graph.familiarity = known.familiarity
        engine = graph_engine(graph, card, describe=True)
        inspector = inspector_from(read_attachments(source, source), lambda _: engine, source)
        inspector.card = card
        readings = readings_of(inspector, [each for each in train if each.label != card.good])
        if missed := (readings[:, 0] < card.threshold).sum():
            note(f"{missed} of the new classes' own pictures score under the threshold. Add more.")

        save_graph(graph, draft)
        save_replay(np.concatenate([replay, replay_of(inspector, train)]), draft)
        if golden:
            shutil.copyfile(golden, draft / GOLDEN_FILE)
        unpromised = DecisionConfig(review=stored.decision.review)
        stored = stored.model_copy(update={"data": config, "decision": unpromised})
        (draft / RECIPE_FILE).write_bytes(recipe_yaml(stored).encode())
        (draft / CARD_FILE).write_bytes(card.to_json())
        write_split(dataset, draft / SPLIT_FILE, earlier)
        sentence = f"{fails_from(card.threshold)}, as before these classes were added."
        before = class_scores(Run(source).metrics, old.defects)
        facts = {
            "decision": asdict(Decision(card.threshold, "default", sentence, 0, 0, 0.95)),
            "training": {"chosen_on": None, **asdict(outcome)},
            "added": {"new": names, "old": old.defects, "before": before},
        }
        command = shlex.join(["tfdefect", "add-classes", str(run), "--data", str(data)])
        write_figures(draft, inspector, dataset, respelt.part("test"), facts, command)
    return Run(folder)


def _branch_recipe(stored: Recipe, minutes: float | None, settings: Mapping[str, Any]) -> Recipe:
    """It starts from the weights that the run did, which are therefore at hand."""
    same = stored.model.name == load_recipe("few_shot").model.name
    changes: dict[str, Any] = {"model.weights": stored.model.weights} if same else {}
    changes["train.augment.flip"] = stored.train.augment.flip
    if idle := [key for key in settings if not key.startswith(("model", "train"))]:
        raise DefectError(f"{idle[0]}: add-classes takes that from the run. Remove the setting.")
    changes |= {**settings, **({"train.minutes": minutes} if minutes else {})}
    return load_recipe("few_shot", changes)


def _with_unseen_tests(dataset: Dataset, earlier: set[str]) -> Dataset:
    unseen = without_seen(dataset, dataset.part("val") + dataset.part("test"), earlier)
    return replace(unseen, samples=dataset.part("train") + unseen.samples)


def _new_classes(dataset: Dataset, card: Card) -> list[str]:
    def classes_of(samples: list[Sample]) -> set[str]:
        boxed = card.task == "detect"
        return {name for each in samples for name in (each.box_labels if boxed else [each.label])}

    if dataset.good and not card.good:
        raise DefectError(
            f'{dataset.root}: the model has no good class, and would learn "{dataset.good}" as a '
            "defect. Train a new run on all classes."
        )
    respelt = replace(dataset, samples=in_model_classes(dataset, card, quietly=True))
    taught = classes_of(respelt.part("train")) - {card.good}
    if known := sorted(taught & set(card.classes)):
        raise DefectError(
            f'{dataset.root}: the model already has the class "{known[0]}". Rename it, or move its '
            "pictures into a `test` split, where they are only measured."
        )
    if untaught := sorted(classes_of(respelt.samples) - taught - set(card.classes)):
        raise DefectError(
            f'{dataset.root}: the class "{untaught[0]}" has no usable picture to learn from. '
            "Add one to `train`, or remove the class."
        )
    if not taught:
        raise DefectError(f"{dataset.root}: has no picture of a new class. Add a few.")
    return sorted(taught)
