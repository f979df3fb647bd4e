"""Whether a data set can be learnt from, and which of its pictures then train."""

from dataclasses import replace

from tfdefect.data.samples import SPLITS, Dataset, Problem
from tfdefect.data.splits import complete_splits
from tfdefect.errors import DefectError


def prepare_for_training(dataset: Dataset, *, good_alone: bool = False) -> Dataset:
    """`dataset` with all three splits, or the reason why no model can learn from it."""
    root = dataset.root
    _refuse_faults(dataset)
    if good_alone:
        return _good_alone(dataset)
    if len(dataset.classes) < 2:
        what = "no boxes" if dataset.boxed else f'only the class "{dataset.classes[0]}"'
        raise DefectError(
            f"{root} has {what}, and training needs at least two classes. Add labelled pictures "
            "of another; good parts alone are a job for the `anomaly` recipe."
        )
    samples = complete_splits(dataset.samples)
    found = {split: set[str]() for split in SPLITS}
    for sample in samples:
        found[sample.split or "train"].update(sample.classes)
    if not found["val"] or not found["test"]:
        raise DefectError(
            f"{root} has too few distinct pictures to set some aside for validation and test. "
            "A class needs three that are neither copies nor of one data.group; add pictures."
        )
    if len(found["train"]) < 2 and not (dataset.boxed and found["train"] != {dataset.good}):
        raise DefectError(
            f'{root} has only the class "{min(found["train"])}" in train, and training needs at '
            "least two classes. Move pictures of the others there; good parts alone are a job for "
            "the `anomaly` recipe."
        )
    problems = list(dataset.problems)
    for name in sorted(set.union(*found.values())):
        if name not in found["train"]:
            message = f'the class "{name}" is not in train, so it cannot be learnt. Add it there.'
            problems.append(Problem(str(root), message, "untrained_class"))
        elif name not in found["test"]:
            message = f'the class "{name}" has no test picture, so it is unmeasured. Add pictures.'
            problems.append(Problem(str(root), message, "unmeasured_class"))
    return replace(dataset, samples=samples, problems=problems)


def without_holding_out(dataset: Dataset) -> Dataset:
    """Every picture trains, unless the data itself puts it into `val` or `test`."""
    _refuse_faults(dataset)
    samples = [replace(each, split=each.split or "train") for each in dataset.samples]
    return replace(dataset, samples=samples)


def with_every_class_trained(dataset: Dataset) -> Dataset:
    trained = {name for sample in dataset.part("train") for name in sample.box_labels}
    if missing := sorted(set(dataset.classes) - trained - {dataset.good}):
        raise DefectError(
            f'{dataset.root}: the class "{missing[0]}" has no box in a training picture. Add one, '
            "or remove the class and teach it later with `add-classes`."
        )
    return dataset


def _refuse_faults(dataset: Dataset) -> None:
    for fault in dataset.problems:
        if fault.kind in ("empty_class", "mixed_depth", "two_goods"):
            raise DefectError(f"{dataset.root / fault.file}: {fault.message}")


def suited_task(dataset: Dataset) -> str:
    """`anomaly` where no defective part could be trained on."""
    trainable = {each.label for each in dataset.samples if each.split in (None, "train")}
    return "detect" if dataset.boxed else "anomaly" if trainable == {dataset.good} else "classify"


def _good_alone(dataset: Dataset) -> Dataset:
    """Defective parts leave the training split. Unless the data put them there, they join test."""
    if dataset.good is None:
        raise DefectError(
            f"{dataset.root} has no class that is named like good parts. Name one of "
            f"{', '.join(dataset.classes)} with --set data.good=NAME."
        )
    samples = []
    for given, sample in zip(dataset.samples, complete_splits(dataset.samples), strict=True):
        if sample.label == dataset.good or sample.split != "train":
            samples.append(sample)
        elif given.split is None:
            samples.append(replace(sample, split="test"))
    good = {sample.split for sample in samples if sample.label == dataset.good}
    if not good >= {"train", "val"} or all(sample.split != "test" for sample in samples):
        raise DefectError(
            f"{dataset.root} has too few good parts to learn from some and set the threshold on "
            "others. Add pictures without defects, to train and to val if it has splits."
        )
    return replace(dataset, samples=samples)
