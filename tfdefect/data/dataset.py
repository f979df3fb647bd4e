"""From a path to a data set: recognised, read, audited and split."""

from dataclasses import replace
from pathlib import Path

from tfdefect.data.audit import audit
from tfdefect.data.drawn import drawn_folder
from tfdefect.data.duplicates import find_copies
from tfdefect.data.formats import FORMATS, Candidate, recognise, several_formats
from tfdefect.data.formats.entries import Reading
from tfdefect.data.images import read_image
from tfdefect.data.names import fold, means_good
from tfdefect.data.parallel import on_all_cores
from tfdefect.data.references import find_reference
from tfdefect.data.samples import Dataset, Problem, Sample
from tfdefect.data.splits import with_groups, without_leaks
from tfdefect.data.trainable import prepare_for_training
from tfdefect.data.tree import AmbiguousMatch, Tree
from tfdefect.errors import DefectError
from tfdefect.recipe import DataConfig, nearest


def load_dataset(
    config: DataConfig,
    *,
    need_boxes: bool = False,
    for_training: bool = True,
    good_alone: bool = False,
) -> Dataset:
    """The data set that `config` names, or drawn pictures. Faults are in its `problems`.

    for_training: give every sample a split, and refuse data that no model can learn from.
    good_alone: only good parts are to be trained on.
    """
    if not for_training:  # groups only steer the split, and other data may be named otherwise
        config = config.model_copy(update={"group": None})
    tree = Tree(config.path or drawn_folder(config.drawn), config.references)
    candidates = recognise(tree)
    if len(candidates) > 1:
        raise several_formats(tree, candidates)
    dataset = read_dataset(tree, candidates[0], config, need_boxes=need_boxes)
    dataset = replace(dataset, synthetic=config.path is None)
    if not for_training:
        return dataset
    if config.good and dataset.good is None:
        raise DefectError(
            f'{dataset.root}: data.good is "{config.good}", which is not one of its classes. '
            f"{nearest(config.good, dataset.classes)}"
        )
    return prepare_for_training(dataset, good_alone=good_alone)


def read_dataset(
    tree: Tree, candidate: Candidate, config: DataConfig, *, need_boxes: bool = False
) -> Dataset:
    """One set of labels, audited, with only the splits that it gives itself."""
    reading = candidate.read(tree)
    if need_boxes and not reading.boxed and reading.entries:
        raise DefectError(
            f"{tree.given} has a class for each picture ({FORMATS[candidate.format].title}), but a "
            "detector needs a box around each defect. Draw boxes and save them as Pascal VOC, "
            "COCO, YOLO or LabelMe, or use the classify recipe."
        )
    samples, thumbnails = audit(reading, config.good or "good")
    if not samples:
        raise DefectError(f"{tree.given} has no usable picture. {_first_fault(reading.problems)}")
    samples = without_leaks(reading, samples, find_copies(samples, thumbnails))
    samples = with_groups(reading, samples, config.group)
    if config.references:
        samples = _with_references(reading, samples, config.references)

    classes = {name for sample in samples for name in sample.classes}
    good: str | None = config.good or "good"
    if reading.boxed:
        classes.add(config.good or "good")
    else:
        good = _good_class(reading, sorted(classes), config.good)
        _report_lost_classes(reading, classes)
    return Dataset(
        reading.root,
        candidate.format,
        samples,
        sorted(classes),
        good,
        reading.boxed,
        reading.problems,
    )


def _first_fault(problems: list[Problem]) -> str:
    faults = [fault for fault in problems if fault.left_out]
    if not faults:
        return "Its labels list none; export them again."
    more = f" ({len(faults) - 1} more were left out.)" if len(faults) > 1 else ""
    return f"{faults[0].file}: {faults[0].message}{more}"


def _good_class(reading: Reading, classes: list[str], asked: str | None) -> str | None:
    found = [name for name in classes if (fold(name) == fold(asked) if asked else means_good(name))]
    if len(found) > 1:
        message = (
            f'both "{found[0]}" and "{found[1]}" could be the good class. '
            "Merge them, or name the good one in data.good."
        )
        reading.report(reading.root, "two_goods", message)
    return found[0] if len(found) == 1 else None


def _report_lost_classes(reading: Reading, classes: set[str]) -> None:
    for name in sorted({entry.label for entry in reading.entries} - classes):
        message = f'no picture of the class "{name}" is usable. Replace them or remove the class.'
        reading.report(reading.root, "empty_class", message)


def _with_references(reading: Reading, samples: list[Sample], references: Path) -> list[Sample]:
    if not references.exists():
        raise DefectError(f"{references} does not exist. Correct data.references or remove it.")
    paired = []
    for sample in samples:
        try:
            paired.append(replace(sample, reference=find_reference(sample.path, references)))
        except AmbiguousMatch:
            raise
        except DefectError as error:
            reading.report_error(sample.path, "bad_reference", error)

    twins = sorted({sample.reference for sample in paired if sample.reference})
    forms = dict(zip(twins, on_all_cores(_form, twins), strict=True))
    usable = []
    for sample in paired:
        form, ours = forms[sample.reference or references], _describe(*sample.size, sample.bits)
        if form == ours:
            usable.append(sample)
        elif isinstance(form, DefectError):
            reading.report(sample.path, "bad_reference", f"its reference {form}", left_out=True)
        else:
            message = f"is {ours}, but its reference {sample.reference} is {form}. Make them alike."
            reading.report(sample.path, "bad_reference", message, left_out=True)
    if not usable:
        faults = [fault for fault in reading.problems if fault.kind == "bad_reference"]
        raise DefectError(f"{references} fits no picture. {_first_fault(faults)}")
    return usable


def _form(path: Path) -> str | DefectError:
    try:
        pixels = read_image(path)
    except DefectError as error:
        return error
    return _describe(pixels.shape[0], pixels.shape[1], pixels.itemsize * 8)


def _describe(height: int, width: int, bits: int) -> str:
    return f"{width}×{height} at {bits} bits"
