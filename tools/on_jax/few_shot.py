"""The few-shot benchmark's protocol for the paper's detector, on Keras's JAX backend."""

import train  # isort: skip

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from benchmark_few_shot import BASE, NEW, drawn, of_classes

from tfdefect.card import CARD_FILE
from tfdefect.recipe_files import load_recipe
from tfdefect.run import MODEL_FILE
from tfdefect.tasks.autoparts import support_encoder


def only(dataset, samples, names):
    return replace(dataset, samples=samples, classes=sorted([*names, dataset.good]))


def seen_and_unseen(
    name, settings, dataset, steps, tuning_steps, *, classes=(BASE, NEW), split="test"
):
    """mAP50 of the base classes; of the new ones from five supports; and after fine-tuning."""
    base, new = classes
    known = only(dataset, of_classes(dataset, base, "train"), base)
    plan = train.fit(load_recipe(name, settings), known, steps)
    seen = train.metrics_of(plan, of_classes(dataset, base, split))["map50"]
    scored, unseen, tuned = of_classes(dataset, new, split), [], []
    with tempfile.TemporaryDirectory() as run:
        plan.model.save(Path(run, MODEL_FILE))
        Path(run, CARD_FILE).write_bytes(plan.card.to_json())
        for draw in range(3):
            few = only(dataset, drawn(dataset, new, 5, draw), new)
            shown = replace(plan, card=replace(plan.card, classes=few.classes))
            encode = support_encoder(plan.model, shown.card, few.samples)
            plan.model.layers[-1].supports.assign(encode(shown.card.defects))
            unseen.append(train.metrics_of(shown, scored)["map50"])
        for draw in range(3 if tuning_steps else 0):
            few = only(dataset, drawn(dataset, new, 5, draw), new)
            recipe = load_recipe(name, {**settings, "model.base": run})
            tuned.append(train.metrics_of(train.fit(recipe, few, tuning_steps), scored)["map50"])
    return [seen, np.mean(unseen), *([np.mean(tuned)] if tuned else [])]
