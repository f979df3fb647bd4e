import base64
import json
import os
import shutil
import time

import numpy as np
import pytest
from PIL import Image
from small_sets import (
    PARTS,
    boxed_set,
    boxes_of,
    coco_document,
    faults,
    labelme_document,
    picture,
    read,
    texture,
    voc_text,
    write,
)

from tfdefect.data.images import read_image
from tfdefect.data.references import find_reference
from tfdefect.errors import DefectError

KINDS = ["voc", "coco", "yolo", "labelme", "csv"]
ONE_FILE_EACH = {"voc": ".xml", "yolo": ".txt", "labelme": ".json"}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("labels", ["labels", "images"])
def test_the_same_labels_in_any_format_give_the_same_samples(tmp_path, kind, labels):
    boxed_set(tmp_path, kind, labels=labels)
    for path in (tmp_path, tmp_path / "labels") if labels == "labels" else (tmp_path,):
        dataset = read(path)
        assert (dataset.format, dataset.boxed, dataset.good) == (kind, True, "good")
        assert boxes_of(dataset) == PARTS
        assert dataset.classes == ["good", "pit", "scratch"]
        assert [sample.label for sample in dataset.samples] == ["scratch", "pit", "good"]
        assert dataset.samples[2].boxes.shape == (0, 4)


@pytest.mark.parametrize("kind", KINDS)
def test_odd_names_are_paired(tmp_path, kind):
    names = {"größe 1": "划痕", "x[3][4]": "no", "v1.2.final": "1", "=1+1": "<script>"}
    parts = {stem: [(label, 5, 4, 15, 12)] for stem, label in names.items()}
    assert boxes_of(read(boxed_set(tmp_path / "[set] 划痕", kind, parts, suffix=".JPG"))) == parts


def test_two_sets_of_labels_are_both_named(tmp_path):
    boxed_set(tmp_path, "coco", labels="coco")
    boxed_set(tmp_path, "voc", labels="xml")
    with pytest.raises(DefectError, match=r"COCO in .*all\.json and Pascal VOC in .*xml"):
        read(tmp_path)
    assert boxes_of(read(tmp_path / "coco" / "all.json")) == boxes_of(read(tmp_path / "xml"))


@pytest.mark.parametrize(("kind", "suffix"), ONE_FILE_EACH.items())
def test_missing_and_empty_label_files_are_good_parts(tmp_path, kind, suffix):
    boxed_set(tmp_path, kind)
    (tmp_path / "labels" / f"b{suffix}").unlink()
    write(tmp_path / "labels" / f"c{suffix}", "")
    dataset = read(tmp_path)
    assert [sample.label for sample in dataset.samples] == ["scratch", "good", "good"]
    assert "1 picture (images/b.png)" in faults(dataset, "missing_label")[0].message
    shutil.rmtree(tmp_path / "labels")
    with pytest.raises(DefectError, match=r"label file|no labels"):
        read(tmp_path)


@pytest.mark.parametrize(("kind", "suffix"), ONE_FILE_EACH.items())
def test_a_broken_label_file_never_makes_a_good_part(tmp_path, kind, suffix):
    file = boxed_set(tmp_path, kind) / "labels" / f"a{suffix}"
    write(file, file.read_bytes()[:7])
    dataset = read(tmp_path)
    assert list(boxes_of(dataset)) == ["b", "c"]
    assert [fault.file for fault in faults(dataset, "broken_label")] == [f"labels/a{suffix}"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_label_without_its_picture_is_reported(tmp_path, kind):
    (boxed_set(tmp_path, kind) / "images" / "b.png").unlink()
    dataset = read(tmp_path)
    assert (list(boxes_of(dataset)), len(faults(dataset, "missing_picture"))) == (["a", "c"], 1)


@pytest.mark.parametrize("kind", ["coco", "yolo", "labelme", "csv"])
def test_impossible_boxes(tmp_path, kind):
    parts = {
        "a": [("pit", 15, 12, 5, 4), ("pit", 40, 30, 60, 50), ("pit", 9, 4, 9, 12)],
        "b": [("pit", 60, 4, 70, 12)],
    }
    dataset = read(boxed_set(tmp_path, kind, parts))
    assert boxes_of(dataset) == {"a": [("pit", 5, 4, 15, 12), ("pit", 40, 30, 50, 40)]}
    assert [fault.message[:5] for fault in faults(dataset, "bad_box")] == ["a.png", "b.png"]
    assert len(faults(dataset, "clipped_box")) == len(faults(dataset, "no_box_left")) == 1


def test_a_box_covers_its_mark_in_a_turned_photograph(tmp_path):
    stored, exif = np.zeros((32, 48), np.uint8), Image.Exif()
    stored[:8, :8], exif[274] = 255, 6
    for name, size in {"upright": (48, 32), "stored": (32, 48)}.items():
        picture(tmp_path / f"{name}.jpg", stored, exif=exif)
        write(tmp_path / f"{name}.xml", voc_text(name, [("pit", 24, 0, 32, 8)], size))
    dataset = read(tmp_path)
    (sample,) = dataset.samples
    x1, y1, x2, y2 = sample.boxes[0].astype(int)
    assert read_image(sample.path)[y1:y2, x1:x2].min() > 200
    (fault,) = faults(dataset, "wrong_size")
    assert fault.file == "stored.xml" and "EXIF" in fault.message


@pytest.mark.parametrize(
    ("kind", "points", "box"),
    [
        ("polygon", [[5, 9], [20, 4], [12, 30]], (5, 4, 20, 30)),
        ("circle", [[20, 20], [23, 24]], (15, 15, 25, 25)),
        ("linestrip", [[5, 9], [20, 4], [12, 30]], (5, 4, 20, 30)),
        ("line", [[5, 9], [20, 9]], (5, 8, 20, 10)),
        ("point", [[5, 9]], (4, 8, 6, 10)),
        ("mask", [[5, 9], [7, 12]], (5, 9, 8, 13)),
    ],
)
def test_labelme_shapes_become_their_bounding_box(tmp_path, kind, points, box):
    picture(tmp_path / "a.png")
    shapes = [{"label": "pit", "shape_type": kind, "points": points}]
    write(tmp_path / "a.json", json.dumps({"shapes": shapes, "imagePath": "a.png"}))
    assert boxes_of(read(tmp_path)) == {"a": [("pit", *box)]}


def test_labelme_with_the_picture_inside(tmp_path):
    data = base64.b64encode(picture(tmp_path / "x.png", texture(1)).read_bytes()).decode()
    (tmp_path / "x.png").unlink()
    document = labelme_document("gone.png", PARTS["a"]) | {"imageData": data}
    dataset = read(write(tmp_path / "set" / "a.json", json.dumps(document)).parent)
    assert boxes_of(dataset) == {"a": PARTS["a"]}
    assert np.array_equal(read_image(dataset.samples[0].path)[..., 0], texture(1))


def test_coco_classes_are_matched_by_name_across_files(tmp_path):
    for split, stem, ids in (
        ("train", "a", {"all": 0, "pit": 3, "scratch": 9}),
        ("val", "b", {"scratch": 3, "pit": 9}),
    ):
        picture(tmp_path / f"{split}2017" / "1.png", texture(stem))
        document = coco_document({"1": PARTS[stem]}, ids, "/home/other/{}.png")
        write(tmp_path / "annotations" / f"instances_{split}2017.json", json.dumps(document))
    for path in (tmp_path, tmp_path / "annotations" / "instances_train2017.json"):
        found = [(s.split, s.path.parent.name, s.box_labels) for s in read(path).samples]
        assert found == [("train", "train2017", ("pit", "scratch")), ("val", "val2017", ("pit",))]


def test_coco_crowds_and_unknown_categories_never_make_good_parts(tmp_path):
    document = coco_document(PARTS)
    document["annotations"][0]["category_id"] = 77
    document["annotations"][2]["iscrowd"] = 1
    write(boxed_set(tmp_path, "coco") / "labels" / "all.json", json.dumps(document))
    dataset = read(tmp_path)
    assert list(boxes_of(dataset)) == ["c"]
    assert "id 77" in faults(dataset, "broken_label")[0].message and faults(dataset, "crowd")


def test_lots_that_number_their_pictures_alike(tmp_path):
    for lot in range(20):
        boxed_set(tmp_path / f"lot{lot}", "voc", {"1": [(f"lot{lot}", 5, 4, 15, 12)]})
    (tmp_path / "lot7" / "images" / "1.png").unlink()
    dataset = read(tmp_path)
    assert [sample.label == sample.path.parts[-3] for sample in dataset.samples] == [True] * 19
    assert [f.file for f in faults(dataset, "missing_picture")] == ["lot7/labels/1.xml"]


def test_voc_lists_and_stale_file_names(tmp_path):
    boxed_set(tmp_path, "voc", labels="Annotations")
    write(tmp_path / "Annotations" / "a.xml", voc_text("b.png", PARTS["a"]))
    for name, stems in {"trainval": "a\r\nb\r\n", "val": "b\n", "test": "c.png"}.items():
        write(tmp_path / "ImageSets" / "Main" / f"{name}.txt", stems)
    write(tmp_path / "Annotations" / "gone.xml", voc_text("c.png", PARTS["a"]))
    picture(tmp_path / "SegmentationClass" / "a.png")
    dataset = read(tmp_path)
    assert boxes_of(dataset) == PARTS
    assert [fault.file for fault in dataset.problems] == ["Annotations/gone.xml"]
    assert [sample.split for sample in dataset.samples] == ["train", "val", "test"]


@pytest.mark.parametrize(
    "description",
    [
        "train: ../train/images\nval: ../valid/images\nnames: [pit, no]",
        "path: C:\\sets\\steel\ntrain: train\\images\nval: [valid/images]\nnames: {1: no, 0: pit}",
        "train: train/images\rval: valid/images\rnames: [pit, no]",
        '{"train": "train/images", "val": "valid/images", "names": ["pit", "no"]}',
        "path: ../datasets/x\ntrain: train.txt\nval: valid\ntest:\nnames:\n- pit\n- no",
    ],
)
def test_yolo_as_tools_export_it(tmp_path, description):
    for split, row in {"train": "0 0.2 0.2 0.2 0.2", "valid": "1 0.1 0.1 0.5 0.2 0.3 0.5"}.items():
        picture(tmp_path / split / "images" / "1.png")
        write(tmp_path / split / "labels" / "1.txt", row)
    write(tmp_path / "train.txt", "./train/images/1.png\n")
    dataset = read(write(tmp_path / "data.yaml", description))
    assert [(s.split, s.label, s.boxes.tolist()) for s in dataset.samples] == [
        ("train", "pit", [[5, 4, 15, 12]]),
        ("val", "no", [[5, 4, 25, 20]]),
    ]


def test_darknet_names_and_lists(tmp_path):
    (boxed_set(tmp_path, "yolo", labels="images") / "data.yaml").unlink()
    write(tmp_path / "obj.names", "pit\r\nscratch\r\n")
    write(tmp_path / "train.txt", "data/images/a.png\ndata/images/b.png\n")
    write(tmp_path / "valid.txt", "data/images/c.png\n")
    dataset = read(tmp_path)
    assert boxes_of(dataset) == PARTS
    assert [sample.split for sample in dataset.samples] == ["train", "train", "val"]


@pytest.mark.parametrize(
    ("row", "message"),
    [("2 .5 .5 .1 .1", "class 2"), ("0 25 20 9 9", "pixels"), ("0 0,5 0,5 0,1 0,1", '"0,5"')],
)
def test_a_bad_yolo_row_is_named(tmp_path, row, message):
    write(boxed_set(tmp_path, "yolo") / "labels" / "a.txt", f"\n{row}\n")
    (fault,) = faults(read(tmp_path), "broken_label")
    assert fault.message.startswith("line 2") and message in fault.message


def test_entities_and_aliases_do_not_expand(tmp_path):
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 9}">' for i in range(12))
    bomb = f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><annotation>&e12;</annotation>'
    write(boxed_set(tmp_path / "voc", "voc") / "labels" / "a.xml", bomb)
    assert "entities" in faults(read(tmp_path / "voc"), "broken_label")[0].message

    aliases = "".join(f"e{i + 1}: &e{i + 1} [{f'*e{i},' * 9}]\n" for i in range(12))
    for ending in ("names: *e12", "names: [pit]\ntrain: *e12"):
        write(boxed_set(tmp_path / "yolo", "yolo") / "data.yaml", f"e0: &e0 x\n{aliases}{ending}")
        with pytest.raises(DefectError, match=r"data\.yaml"):
            read(tmp_path / "yolo")


def test_a_huge_label_file_is_refused_by_its_size(tmp_path):
    with (tmp_path / "all.json").open("wb") as file:
        file.truncate(2 * 10**9)
    with pytest.raises(DefectError, match="the limit is 1,000 MB"):
        read(tmp_path)


def test_references_are_paired_only_on_request_and_are_never_parts(tmp_path):
    twins = boxed_set(tmp_path, "voc") / "references"
    picture(twins / "a.bmp")
    picture(twins / "b.png", texture(1, 30, 30))
    assert [sample.reference for sample in read(tmp_path).samples] == [None] * 3
    dataset = read(tmp_path, references=twins)
    assert [sample.reference for sample in dataset.samples] == [twins / "a.bmp"]
    assert {f.file for f in faults(dataset, "bad_reference")} == {"images/b.png", "images/c.png"}
    golden = picture(tmp_path / "images" / "golden.png")
    assert [s.reference for s in read(tmp_path, references=golden).samples] == [golden] * 3


def test_twins_of_one_stem_are_told_apart_by_folder(tmp_path):
    twins = [picture(tmp_path / "twins" / split / "1.png") for split in ("train", "val")]
    assert find_reference(tmp_path / "images" / "val" / "1.jpg", tmp_path / "twins") == twins[1]
    with pytest.raises(DefectError, match="two twins"):
        find_reference(tmp_path / "1.jpg", tmp_path / "twins")
    with pytest.raises(DefectError, match="no twin"):
        find_reference(tmp_path / "2.jpg", tmp_path / "twins")


def test_a_broken_label_of_an_unknown_picture_makes_no_good_part(tmp_path):
    for number, name in enumerate(("part_a", "part_b")):
        picture(tmp_path / f"{name}.png", texture(number))
        text = voc_text(f"{name}.png", [("pit", 2, 2, 9, 9)])
        write(tmp_path / f"{number}.xml", text[: -20 if number else None])
    dataset = read(tmp_path)
    assert [each.path.stem for each in dataset.samples] == ["part_a"]
    assert len(faults(dataset, "unknown_label")) == 1


def test_split_lists_tell_namesakes_apart_by_their_folders(tmp_path):
    for number, (lot, split) in enumerate((("lotA", "train"), ("lotB", "test"))):
        picture(tmp_path / lot / "1.png", texture(number))
        write(tmp_path / lot / "1.txt", "0 0.5 0.5 0.2 0.2")
        write(tmp_path / f"{split}.txt", f"{lot}/1.png")
    assert [each.split for each in read(tmp_path).samples] == ["train", "test"]


def test_a_twin_that_is_added_to_a_sub_folder_is_found(tmp_path):
    for name in ("1.png", "2.png"):
        picture(tmp_path / "twins" / "lot" / name)
        os.utime(tmp_path / "twins" / "lot", (0, time.time() + int(name[0])))
        assert find_reference(tmp_path / name, tmp_path / "twins").name == name


def test_labelme_flags_and_reserved_labels_make_neither_classes_nor_good_parts(tmp_path):
    marks = [(["pit", "__ignore__"], {}), (["_background_"], {"ok": True, "pit": False})]
    marks += [(["__ignore__"], {}), ([], {"pit": True})]
    for number, (labels, flags) in enumerate(marks):
        picture(tmp_path / f"{number}.png", texture(number))
        document = labelme_document(f"{number}.png", [(each, 2, 2, 9, 9) for each in labels])
        write(tmp_path / f"{number}.json", json.dumps(document | {"flags": flags}))
    dataset = read(tmp_path)
    assert [each.classes for each in dataset.samples] == [{"pit"}, {"good"}]
    assert len(faults(dataset, "broken_label")) == 2
