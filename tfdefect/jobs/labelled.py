"""The labelled pictures that a finished model is measured on."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tfdefect.card import GOLDEN_FILE, Card
from tfdefect.data.dataset import load_dataset
from tfdefect.data.names import fold, means_good
from tfdefect.data.samples import Dataset, Sample
from tfdefect.errors import DefectError
from tfdefect.jobs.notes import note
from tfdefect.jobs.scoring import as_anomalies
from tfdefect.recipe import DataConfig
from tfdefect.recipe_files import load_recipe
from tfdefect.run import RECIPE_FILE


def dataset_of(run: Path | None, card: Card, data: Any = None, references: Any = None) -> Dataset:
    """`data` or else what `run` trained on, with only the splits that it gives itself."""
    if data is not None:
        twins = Path(data, card.references or "")
        beside = card.references not in (None, GOLDEN_FILE) and twins.is_dir()
        config = DataConfig(path=data, good=card.good, references=twins if beside else None)
    elif run:
        config = load_recipe(run / RECIPE_FILE).data
    else:
        raise DefectError("An export does not know its data. Name it with --data.")
    return loaded_for(card, config, references)


def loaded_for(card: Card, config: DataConfig, references: Any = None) -> Dataset:
    """A model with a golden picture carries its own, wherever the recipe's has gone."""
    if references or card.references == GOLDEN_FILE:
        config = config.model_copy(update={"references": references and Path(references)})
    dataset = load_dataset(config, for_training=False)
    usual = list(filter(means_good, dataset.classes))
    if card.good and dataset.good is None and len(usual) == 1:  # OK/ in training, good/ here
        return replace(dataset, good=usual[0])
    return dataset


def in_model_classes(dataset: Dataset, card: Card, *, quietly: bool = False) -> list[Sample]:
    """The samples with their classes spelt as the model's are."""
    spelling = {fold(name): name for name in card.classes}
    if dataset.good and card.good:
        spelling[fold(dataset.good)] = card.good
    unknown = [name for name in dataset.classes if fold(name) not in spelling]
    if unknown and card.task != "anomaly" and not quietly:
        note(f"The model does not know {', '.join(unknown)}; such parts count as defective.")

    def respell(name: str) -> str:
        return spelling.get(fold(name), name)

    respelt = [
        replace(each, label=respell(each.label), box_labels=tuple(map(respell, each.box_labels)))
        for each in dataset.samples
    ]
    return as_anomalies(respelt, card)
