import csv
import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from parts import class_folders, command, lines, save
from PIL import Image

import tfdefect


@pytest.fixture(scope="module")
def inspector(classifier, forms):
    return tfdefect.load(forms(classifier)["tflite"])


def test_a_run_is_accurate_and_complete(classifier):
    assert classifier.metrics["macro_f1"] > 0.9
    assert classifier.metrics["escapes"]["count"] == 0
    files = {"recipe.yaml", "model.keras", "model.json", "split.csv", "report.html", "logs"}
    assert files | {"checkpoints"} <= {path.name for path in classifier.path.iterdir()}


def test_a_moved_run_gives_its_figures_again(classifier, folders, tmp_path):
    moved = shutil.copytree(classifier, tmp_path / "moved")
    data = shutil.copytree(folders, tmp_path / "data")
    report = tmp_path / "report.html"
    again = json.loads(
        command("evaluate", moved, "--data", data, "--json", "--report", report).stdout
    )
    for key in ("images", "confusion", "per_class", "escapes", "false_rejects"):
        assert again[key] == classifier.metrics[key]
    assert "划痕" in report.read_text(encoding="utf-8")
    assert "划痕" in command("evaluate", moved).stdout


def test_predict_prints_a_line_for_each_picture_in_order(classifier, forms, folders, tmp_path):
    whole = save(tmp_path / "whole.jpg", cv2.imread(str(folders / "OK" / "0.png"))).read_bytes()
    (tmp_path / "half.jpg").write_bytes(whole[: len(whole) // 2])
    pictures = [
        folders / "=1+1/0.png",
        tmp_path / "half.jpg",
        tmp_path / "no.png",
        folders / "OK/0.png",
    ]
    table, drawings = tmp_path / "results.csv", tmp_path / "drawn"
    model = forms(classifier)["tflite"]
    done = command("predict", model, *pictures, "--csv", table, "--draw", drawings)

    results = lines(done)
    assert done.exit_code == 1
    assert [each["image"] for each in results] == list(map(str, pictures))
    assert [each["verdict"] for each in results] == ["fail", "error", "error", "pass"]
    assert (results[0]["label"], results[3]["label"], results[0]["defects"]) == ("=1+1", "OK", [])
    assert results[0]["score"] == pytest.approx(1 - results[0]["probabilities"]["OK"], abs=1e-6)
    assert "cut short" in results[1]["error"]
    rows = list(csv.DictReader(io.StringIO(table.read_text(encoding="utf-8-sig"))))
    assert [row["label"] for row in rows] == ["'=1+1", "", "", "OK"]
    assert sorted(path.name for path in drawings.iterdir()) == ["0-2.png", "0.png"]
    assert "never overwritten" in command("predict", model, pictures[0], "--csv", table).stderr


def test_one_picture_gives_one_result_in_any_form(inspector, folders, tmp_path):
    path = folders / "划痕" / "1.png"
    grey = Image.open(path)
    sources = [str(path), path.read_bytes(), np.array(grey)[..., None]]
    sources += [np.array(grey.convert(mode)) for mode in ("L", "RGB", "RGBA")]
    for mode, kind in (("P", "PNG"), ("RGB", "BMP"), ("CMYK", "TIFF"), ("RGBA", "WEBP")):
        sources.append(tmp_path / f"{mode}.JPG")
        grey.convert(mode).save(sources[-1], kind, lossless=True)
    assert {each["score"] for each in inspector.inspect(sources)} == {
        inspector.inspect(path)["score"]
    }


@pytest.mark.parametrize(
    ("source", "message"),
    [(np.zeros((9, 9)), "uint8"), (np.zeros((9, 9), np.uint16), "16 bits"), (b"", "empty")],
)
def test_what_cannot_be_judged_never_passes(inspector, source, message):
    result = inspector.inspect(source)
    assert result["verdict"] == "error" and message in result["error"]


def test_threads_can_share_an_inspector(inspector, folders):
    pictures = sorted(folders.glob("*/*.png"))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(inspector.inspect, pictures)) == inspector.inspect(pictures)


def test_a_mark_ten_levels_deep_survives_in_16_bits(tmp_path):
    options = {"depth": np.uint16, "level": 3000, "grain": 1.5, "mark": 10}
    data = class_folders(tmp_path / "data", ["good", "spot"], **options)
    settings = {"train.steps": 60, "model.size": 64}
    run = tfdefect.train("classify", data, out=tmp_path / "run", settings=settings)
    assert run.metrics["accuracy"] == 1
    exported = tfdefect.export_run(run, "tflite")
    assert tfdefect.evaluate(exported)["accuracy"] == 1
    assert "8 bits" in tfdefect.load(exported).inspect(np.zeros((64, 64), np.uint8))["error"]


def test_without_a_good_class_nothing_passes_and_one_seed_gives_one_model(tmp_path):
    data = class_folders(tmp_path / "data", ["1", "NA", "x"], each=6)
    (data / "1" / "broken.png").write_bytes(b"")
    runs = []
    for name in ("first", "second"):
        settings = ["--set", "train.epochs=3", "--set", "model.size=32"]
        done = command("train", "classify", "--data", data, "--out", tmp_path / name, *settings)
        assert "data.good=NAME" in done.stderr and "broken.png" in done.stderr
        runs.append(lines(command("predict", tmp_path / name, data / "NA")))
    assert {each["verdict"] for each in runs[0]} == {"fail"}
    assert runs[0] == runs[1]


def test_boxed_data_trains_a_classifier_and_a_promise_is_reported(pitted, tmp_path):
    settings = {"train.steps": 12, "decision.max_escape": 0.01}
    metrics = tfdefect.train("classify", pitted, out=tmp_path, settings=settings).metrics
    assert set(metrics["per_class"]) == {"good", "pit"}
    promise = metrics["decision"]["escape"]
    assert (promise["met"], promise["needed"]) == (False, 299)


def test_good_parts_may_have_another_usual_name_when_evaluated(classifier, tmp_path):
    other = class_folders(tmp_path, ["good", "=1+1"], grain=6.1, each=8)
    metrics = tfdefect.evaluate(classifier, other)
    assert metrics["images"] == 16 and metrics["per_class"]["OK"]["recall"] > 0.7


def test_resuming_a_finished_run_on_other_data_or_an_edited_recipe_is_refused(classifier, tmp_path):
    recipe, other = classifier.path / "recipe.yaml", class_folders(tmp_path / "b", ["OK", "x"])
    assert tfdefect.train(recipe, out=classifier.path, resume=True).path == classifier.path
    with pytest.raises(tfdefect.DefectError, match="was changed"):
        tfdefect.train(recipe, other, out=classifier.path, resume=True)
    edited = tmp_path / "edited.yaml"
    edited.write_text(recipe.read_text("utf-8").replace("seed: 0", "seed: 1"), "utf-8")
    with pytest.raises(tfdefect.DefectError, match=r"began with train\.seed=0"):
        tfdefect.train(edited, out=classifier.path, resume=True)
