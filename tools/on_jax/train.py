"""Trains a recipe's own model, pipeline and loss on Keras's JAX backend, for a number of steps.

It keeps the last averaged weights and the natural threshold, and has no review.
"""

import stand_in  # isort: skip

import jax
import jax.numpy as jnp
import keras
import numpy as np
from fixed_shapes import padded, suppress_each

from tfdefect.evaluation.metrics import measure
from tfdefect.pipeline.store import PictureStore
from tfdefect.tasks import PLANNERS
from tfdefect.training.schedule import rate_factor
from tfdefect.training.step import _rate_factors

SCORED_AT_ONCE = 16


def planned(recipe, dataset):
    keras.utils.set_random_seed(recipe.train.seed)
    made = []
    stand_in.tensorflow.function = lambda **_: lambda work: compiled(lambda: made[0].model, work)
    with jax.default_device(jax.devices("cpu")[0]):
        made.append(PLANNERS[recipe.gives](recipe, dataset))
    for weight in made[0].model.weights:
        weight.assign(jax.device_put(weight.value, jax.devices()[0]))
    return made[0]


def compiled(model, work):
    """`work`, with the weights of `model()` as arguments rather than as constants."""

    @jax.jit
    def pure(values, *given):
        with keras.StatelessScope(list(zip(model().weights, values, strict=True))):
            return work(*given)

    return lambda *given: pure([weight.value for weight in model().weights], *given)


def flat(arrays):
    return jnp.concatenate([each.ravel() for each in arrays] or [jnp.zeros(0)])


def pieces(vector, variables):
    parts = jnp.split(vector, np.cumsum([int(np.prod(each.shape)) for each in variables])[:-1])
    return [(each, part.reshape(each.shape)) for each, part in zip(variables, parts, strict=False)]


class Stepper:
    """`training.optimizer` and `training.average`. Settings are arguments, to save compiling."""

    def __init__(self, plan, config):
        self.plan, self.config, self.steps = plan, config, 0
        self.groups = plan.model.trainable_variables, plan.model.non_trainable_variables
        weights, statistics = (
            np.concatenate([np.ravel(each.value) for each in group] or [np.zeros(0, "float32")])
            for group in self.groups
        )
        self.state = weights, statistics, (0 * weights, 0 * weights), (weights, statistics)
        kinds = (
            [each.ndim > 1 for each in self.groups[0]],
            _rate_factors(plan.model, config.optimizer),
        )
        sizes = [np.prod(each.shape) for each in self.groups[0]]
        self.kinds = jax.device_put(np.repeat(np.float32(kinds), sizes, 1))
        self.step = jax.jit(self._step, donate_argnums=0)

    def __call__(self, batch, factor=1.0):
        self.steps += 1
        own = self.config.optimizer
        share = 1 / max(1.0, self.config.average * self.steps)
        numbers = [factor * own.learning_rate, own.weight_decay, own.l2, own.clip or 1e9]
        numbers = np.float32([*numbers, own.momentum, self.steps, share])
        self.state, loss = self.step(self.state, batch, self.kinds, numbers)
        return loss

    def finish(self):
        for vector, group in zip(jax.device_get(self.state[-1]), self.groups, strict=True):
            for variable in group:
                own, vector = np.split(vector, [np.prod(variable.shape)])
                variable.assign(own.reshape(variable.shape))

    def _objective(self, weights, statistics, batch):
        course, pixels = self.plan.course, batch["pixels"].astype("float32")
        values = pieces(weights, self.groups[0]) + pieces(statistics, self.groups[1])
        with keras.StatelessScope(values) as scope:
            forward = course.forward or (lambda x: self.plan.model(x, training=True))
            loss = course.loss(forward(pixels), batch)
        return loss, flat(map(scope.get_current_value, self.groups[1]))

    def _step(self, state, batch, kinds, numbers):
        weights, statistics, (mean, squares), means = state
        rate, decay, l2, clip, keep, step, share = numbers
        learn = jax.value_and_grad(self._objective, has_aux=True)
        (loss, statistics), gradient = learn(weights, statistics, batch)
        kernels = weights * kinds[0]
        gradient = gradient * clip / jnp.maximum(jnp.linalg.norm(gradient), clip) + 2 * l2 * kernels
        if self.config.optimizer.name == "sgd":
            change = mean = keep * mean + gradient + decay * kernels
        else:
            mean, squares = keep * mean + (1 - keep) * gradient, 0.99 * squares + 0.01 * gradient**2
            change = mean / (1 - keep**step) / (jnp.sqrt(squares / (1 - 0.99**step)) + 1e-8)
            change += decay * kernels
        weights -= rate * kinds[1] * change
        means = jax.tree.map(
            lambda old, new: old + share * (new - old), means, (weights, statistics)
        )
        return (weights, statistics, (mean, squares), means), loss


def batch_of(plan, number):
    size = plan.course.batch
    return padded(plan.course.examples.batch(range(number * size, (number + 1) * size)))


def fit(recipe, dataset, steps):
    plan, epoch = planned(recipe, dataset), len(dataset.part("train"))
    stepper = Stepper(plan, recipe.train)
    for done in range(steps):
        factor = rate_factor(recipe.train.schedule, done / steps, done * plan.course.batch / epoch)
        stepper(batch_of(plan, done), factor)
    stepper.finish()
    plan.settle()
    return plan


def class_result(logits, card):
    shares = np.exp(logits - np.logaddexp.reduce(logits)).tolist()
    shares = dict(zip(card.classes, shares, strict=True))
    score = 1 - shares.get(card.good, 0)
    verdict, label = (
        ("fail", max(card.defects, key=shares.get)) if score >= 0.5 else ("pass", card.good)
    )
    return {"verdict": verdict, "label": label, "score": score, "probabilities": shares}


def box_result(found, card, size):
    extent = np.tile(size[::-1], 2)
    boxes = (found.boxes * extent / np.tile(card.size[::-1], 2)).clip(0, extent)
    defects = [
        {"label": card.defects[label], "score": float(score), "box": box.tolist()}
        for box, score, label in zip(boxes, found.scores, found.labels, strict=True)
        if score > 0
    ]
    return {"verdict": "fail", "label": card.defects[0], "score": 1.0, "defects": defects}


def results_of(plan, samples):
    """Pictures must fit the model's input whole. Of larger ones, it sees the top left."""
    card, store, results = plan.card, PictureStore(samples, plan.card, 0), []

    def look(pixels):
        outputs = plan.model(pixels)
        if card.task == "classify":
            return outputs
        return suppress_each(outputs["boxes"], outputs["scores"], card.suppression)

    look = compiled(lambda: plan.model, look)
    for start in range(0, len(samples), SCORED_AT_ONCE):
        rows = np.arange(start, start + SCORED_AT_ONCE) % len(samples)
        pixels = [store[row][: card.size[0], : card.size[1]] for row in rows]
        outputs = jax.device_get(look(np.float32(pixels)))
        for row, sample in enumerate(samples[start : start + SCORED_AT_ONCE]):
            own = jax.tree.map(lambda each, row=row: each[row], outputs)
            boxed = card.task == "detect"
            results.append(box_result(own, card, sample.size) if boxed else class_result(own, card))
    return results


def metrics_of(plan, samples):
    card, results = plan.card, results_of(plan, samples)
    boxes = card.task == "detect"
    return measure(samples, results, classes=card.classes, good=card.good, boxes=boxes)
