"""Checks and times the full-size models on Keras's JAX backend. See docs/benchmarks.md.

`check.py write FILE` needs TensorFlow, and stores each model's outputs under seeded weights.
`check.py FILE` needs JAX. It compares with those, and times a training step and one picture.
"""

import json
import statistics
import sys
import timeit
from pathlib import Path

import numpy as np

if sys.argv[1] != "write":
    import train

from tfdefect import models
from tfdefect.recipe import OptimizerConfig
from tfdefect.training.devices import training_precision

BATCH = 32
MODELS = {
    "classify": (lambda: models.build_classifier(4, weights=None), (224, 224)),
    "detect": (lambda: models.build_detector(6, weights=None), (224, 224)),
    "mobilenetv2_diode": (models.build_diode_classifier, (224, 224)),
    "resnet_inception_bearing": (models.build_bearing_classifier, (120, 100)),
    "deformable_resnet_weld": (lambda: models.build_weld_classifier(weights=None), (128, 128)),
    "dssd_material": (lambda: models.build_dssd(3, weights=None), (300, 300)),
}


def seeded(name):
    (build, size), rng = MODELS[name], np.random.default_rng(0)
    model = build()
    for weight in model.weights:
        if weight.ndim > 1:
            weight.assign(rng.normal(0, np.prod(weight.shape[:-1]) ** -0.5, weight.shape))
    return model, rng.uniform(0, 255, (BATCH, *size, 3)).astype("float32")


def logits(outputs):
    return outputs["logits"] if isinstance(outputs, dict) else outputs


def milliseconds(work):
    times = timeit.repeat(lambda: train.jax.block_until_ready(work()), number=1, repeat=20)
    return 1000 * statistics.median(times)


def check(name, wanted):
    jax = train.jax
    with jax.default_device(jax.devices("cpu")[0]):
        model, pixels = seeded(name)
    state, pixels = jax.device_put((train.starting_state(model), pixels), jax.devices()[0])
    forward, one = jax.jit(lambda weights, x: model.stateless_call(*weights, x)[0]), pixels[:1]
    with jax.default_matmul_precision("highest"):
        found = np.ravel(logits(forward(state[-1], one)))[: len(wanted)]
    error = np.abs(found - wanted).max() / np.abs(wanted).max()
    latency = milliseconds(lambda: forward(state[-1], one))
    with training_precision(model, "bfloat16"):
        step = train.step_function(
            model, lambda out, _: (logits(out) ** 2).mean(), OptimizerConfig()
        )
        rates = np.zeros(len(state[0]), "float32")
        each = milliseconds(lambda: step(state, {"pixels": pixels}, rates, 1.0, 1.0))
    print(f"| {name} | {error:.0e} | {1000 * BATCH / each:,.0f} | {latency:.1f} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "write":
        pairs = {name: seeded(name) for name in MODELS}
        outputs = {
            name: np.ravel(logits(model(x[:1])))[:500].tolist()
            for name, (model, x) in pairs.items()
        }
        Path(sys.argv[2]).write_text(json.dumps(outputs))
    else:
        stored = json.loads(Path(sys.argv[1]).read_bytes())
        for name in sys.argv[2:] or MODELS:
            check(name, stored[name])
