"""`decide`: a finished run's weights under another decision."""

import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tfdefect.card import CARD_FILE, GOLDEN_FILE
from tfdefect.data.names import fold
from tfdefect.data.samples import Dataset
from tfdefect.data.saved_split import EARLIER, as_saved, fingerprints, write_split
from tfdefect.errors import DefectError
from tfdefect.files import staged
from tfdefect.jobs.figures import rerun, write_figures
from tfdefect.jobs.labelled import in_model_classes, loaded_for
from tfdefect.jobs.limits import with_threshold
from tfdefect.jobs.notes import note
from tfdefect.jobs.scoring import readings_of
from tfdefect.quiet import import_tensorflow
from tfdefect.recipe import DecisionConfig
from tfdefect.recipe_files import load_recipe, recipe_yaml
from tfdefect.run import (
    MODEL_FILE,
    RECIPE_FILE,
    REPLAY_FILE,
    REVIEW_FILE,
    SPLIT_FILE,
    Run,
    derived_folder,
)
from tfdefect.runtime.attachments import inspector_from, read_attachments, read_card


def decide(
    run: str | Path,
    *,
    max_escape: float | None = None,
    max_false_reject: float | None = None,
    confidence: float = 0.95,
    data: str | Path | None = None,
    references: str | Path | None = None,
    out: str | Path | None = None,
) -> Run:
    """A new run with the same weights and a threshold for these limits. `run` stays as it is.

    data, references: the run's pictures and their twins, if they have moved.
    """
    source = Path(run)
    folder = derived_folder(source, out, "decided")
    limits = {
        "max_escape": max_escape,
        "max_false_reject": max_false_reject,
        "confidence": confidence,
    }
    settings: dict[str, Any] = {f"decision.{name}": value for name, value in limits.items()}
    moved = {"data.path": data, "data.references": references}
    recipe = load_recipe(source / RECIPE_FILE, settings | {k: v for k, v in moved.items() if v})
    card, metrics = read_card(source, source), Run(source).metrics
    dataset = as_saved(loaded_for(card, recipe.data), source / SPLIT_FILE)
    training = metrics["training"]
    # The review's limits come from val too, and a good part that goes to review is rejected.
    val_is_spent = training["chosen_on"] == "val" or (
        max_false_reject and not training["chosen_on"]
    )
    if recipe.decision.promises and val_is_spent:
        note(
            "The val pictures have shaped the model, so they change places with the test pictures."
        )
        dataset, training = _swapped(dataset), training | {"chosen_on": "test"}

    _require_pictures(dataset, recipe.decision, metrics.get("added", {}).get("old"))

    import_tensorflow()
    from tfdefect.runtime.engines import graph_engine, load_graph

    respelt = replace(dataset, samples=in_model_classes(dataset, card))
    graph, val = load_graph(source, card), respelt.part("val")
    engine = graph_engine(graph, card)
    inspector = inspector_from(
        read_attachments(source, source), lambda _: engine, source, exported=False
    )
    inspector.card, decision = with_threshold(card, val, readings_of(inspector, val), recipe)
    graph.limits.assign(inspector.card.limits)
    with staged(folder) as draft:
        draft.mkdir()
        for name in (MODEL_FILE, REVIEW_FILE, REPLAY_FILE, GOLDEN_FILE):
            if (source / name).exists():
                shutil.copyfile(source / name, draft / name)
        (draft / RECIPE_FILE).write_bytes(recipe_yaml(recipe).encode())
        (draft / CARD_FILE).write_bytes(inspector.card.to_json())
        write_split(dataset, draft / SPLIT_FILE, fingerprints(source / SPLIT_FILE, EARLIER))
        facts = {"decision": asdict(decision), "training": training}
        facts |= {"added": metrics["added"]} if "added" in metrics else {}
        write_figures(draft, inspector, dataset, respelt.part("test"), facts, rerun(folder))
    return Run(folder)


def _require_pictures(dataset: Dataset, decision: DecisionConfig, old: list[str] | None) -> None:
    """A threshold that no picture backs might pass more than the run's did.

    old: the classes that the run had before others were added.
    """
    labels = {fold(each.label) for each in dataset.part("val")}
    good = {fold(dataset.good or "")}
    wanted = {
        "pictures": labels,
        "defective parts": labels - good or not decision.max_escape,
        "good parts": labels & good or not decision.max_false_reject,
        "parts of its old classes": not old or labels & set(map(fold, old)),
    }
    for kind, present in wanted.items():
        if not present:
            raise DefectError(
                f"{dataset.root}: the run has no unspent held-out {kind} to set a threshold on. "
                "Put some into both `val` and `test`, and train again."
            )


def _swapped(dataset: Dataset) -> Dataset:
    other = {"train": "train", "val": "test", "test": "val"}
    samples = [replace(each, split=other[each.split or "train"]) for each in dataset.samples]
    return replace(dataset, samples=samples)
