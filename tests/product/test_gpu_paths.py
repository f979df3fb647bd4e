"""What GPUs would run, forced onto two logical CPU devices."""

import subprocess
import sys

import pytest

import tfdefect
from tfdefect.recipe_files import load_recipe
from tfdefect.training import devices

PROGRAM = """
import sys
import numpy as np
import tensorflow as tf

cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from tfdefect.jobs.preparing import prepare
from tfdefect.jobs.train import dataset_for
from tfdefect.recipe_files import load_recipe, parse_settings

forced = {"train.precision": "float16", "train.xla": True, "train.batch": 2}
recipe = load_recipe(sys.argv[1], parse_settings(sys.argv[2:]) | forced, gpu=True)
with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
    plan, stepper = prepare(recipe, dataset_for(recipe))
before = [each.numpy() for each in plan.model.trainable_weights]
losses = [stepper(1e-4) for _ in range(8)]
assert np.isfinite(losses).all(), losses
assert all(np.isfinite(each).all() for each in plan.model.get_weights())
assert any((new.numpy() != old).any() for new, old in zip(plan.model.trainable_weights, before))
"""

SETTINGS = {
    "classify": ["model.size=32"],
    "detect": ["model.crop=[64, 64]"],
    "few_shot": ["model.crop=[64, 64]"],
    "mobilenetv2_diode": ["model.size=64"],
    "resnet_inception_bearing": [],
    "deformable_resnet_weld_small": ["model.size=64"],
    "dssd_material_small": [],
    "fewshot_autoparts_small": ["model.size=64"],
    "faster_rcnn_small": ["model.size=64"],
}


@pytest.mark.long
@pytest.mark.parametrize("recipe", SETTINGS)
def test_every_recipe_learns_in_float16_under_xla_on_two_devices(recipe):
    command = [sys.executable, "-c", PROGRAM, recipe, *SETTINGS[recipe]]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]


def test_with_a_gpu_a_run_takes_and_stores_the_gpus_defaults(folders, tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "has_gpu", lambda: True)
    settings = {"train.steps": 2, "model.size": 32}
    run = tfdefect.train("classify", folders, out=tmp_path, settings=settings)
    stored = load_recipe(run.path / "recipe.yaml")
    assert not stored.model.frozen_depthwise
    assert run.metrics["training"]["pictures"] == 2 * stored.train.batch == 64
