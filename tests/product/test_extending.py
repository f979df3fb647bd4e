"""The steps of docs/architecture.md, followed without touching the package's files."""

from typing import Literal

import keras
import numpy as np
from parts import save, with_pits

import tfdefect
from tfdefect.backbones import BACKBONES, Backbone
from tfdefect.data.dataset import load_dataset
from tfdefect.data.files import holds, read_text
from tfdefect.data.formats import FORMATS, Format
from tfdefect.data.formats.entries import Entry, around, read_one_file_each
from tfdefect.layers import ConvNorm
from tfdefect.models import build_classifier, build_detector
from tfdefect.models.classifier import pooled_logits
from tfdefect.recipe import MODEL_CONFIGS, DataConfig, ModelConfig
from tfdefect.tasks import classify
from tfdefect.tasks.plan import pixels_of


def test_a_new_model_trains_and_exports(folders, tmp_path, monkeypatch):
    class Config(ModelConfig):
        name: Literal["shallow"]
        width: int = 8

    def build(config, card, _):
        raw, x = pixels_of(card).tensors()
        logits = pooled_logits(ConvNorm(config.width, 5, 4)(x), len(card.classes))
        return keras.Model(raw, logits), card

    monkeypatch.setitem(MODEL_CONFIGS["classify"], "shallow", Config)
    monkeypatch.setitem(classify._BUILDERS, Config, build)
    settings = {"model.name": "shallow", "model.size": 32, "train.steps": 3}
    run = tfdefect.train("classify", folders, out=tmp_path, settings=settings)
    exported = tfdefect.load(tfdefect.export_run(run, "tflite"))
    assert exported.inspect(folders / "OK" / "0.png", heat=True)["heat"].shape == (8, 8)


def test_a_new_backbone_carries_the_default_models(monkeypatch):
    def steps(x, **options):
        maps = {}
        for level in range(1, 6):
            x = maps[f"C{level}"] = ConvNorm(4, 3, 2, name=f"steps-{level}", **options)(x)
        return {**maps, "top": x}

    monkeypatch.setitem(BACKBONES, "steps", Backbone(steps))
    pixels, options = np.zeros((1, 64, 64, 3)), {"backbone": "steps", "weights": None}
    assert build_classifier(3, **options)(pixels).shape == (1, 3)
    assert build_detector(3, **options)(pixels)["scores"].shape == (1, 64, 3)


def test_a_new_label_format_is_recognised_and_audited(tmp_path, monkeypatch):
    def find(tree):
        return [file for file in tree.label_files(".box") if holds(file, rb"^box ")]

    def read(tree, files):
        def parse(file):
            _, name, *corners = read_text(file).split()
            box = around(name, corners[::2], corners[1::2])
            return Entry(tree.picture_of(file), file, boxes=[box])

        return read_one_file_each(tree, files, parse)

    monkeypatch.setitem(FORMATS, "box", Format("Box files", find, read))
    save(tmp_path / "test" / "a.png", with_pits(np.random.default_rng(0), (64, 64), [])[0])
    (tmp_path / "test" / "a.box").write_text("box pit 50 8 66 20")
    [sample] = load_dataset(DataConfig(path=tmp_path), for_training=False).samples
    assert (sample.split, sample.boxes.tolist()) == ("test", [[50, 8, 64, 20]])
