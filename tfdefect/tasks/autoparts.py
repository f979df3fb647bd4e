"""The few-shot paper's detector: episodes to train on, and supports to keep."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf

from tfdefect.card import CARD_FILE, Card, Suppression
from tfdefect.data.samples import Dataset, Sample
from tfdefect.errors import DefectError
from tfdefect.models.autoparts import build_autoparts, pyramid_of, with_classes
from tfdefect.models.autoparts_loss import episode_loss
from tfdefect.pipeline.episodes import Supports, episode_examples
from tfdefect.recipe import AutopartsConfig, Recipe
from tfdefect.run import MODEL_FILE
from tfdefect.tasks.box_scores import default_steps, mean_average_precision
from tfdefect.tasks.plan import Course, Plan, base_card, pixels_of, refuse_references

_MOST_SUPPORTS = 30  # Of a class. More would hardly move their mean.


def plan(config: AutopartsConfig, recipe: Recipe, dataset: Dataset) -> Plan:
    refuse_references(recipe)
    train, card = dataset.part("train"), base_card(recipe, dataset, (config.size, config.size))
    card = replace(card, suppression=Suppression(0.5, min_score=0.05))
    model, card = _from_base(config, card) if config.base else (_new(config, card), card)
    pyramid, layer = pyramid_of(model), model.get_layer("regions")

    def forward(pixels: tf.Tensor) -> list[tf.Tensor]:
        return pyramid(tf.reshape(pixels, [-1, *pixels.shape[2:]]), training=True)

    course = Course(
        lambda maps, batch: episode_loss(layer, maps, batch, config.sampled),
        episode_examples(train, card, recipe.train, config.ways * layer.compares, config.shots),
        recipe.train.batch,
        default_steps(train),
        mean_average_precision,
        forward,
    )
    if not layer.compares:
        return Plan(card, model, course)
    encode = support_encoder(model, card, train)
    return Plan(card, model, course, lambda: layer.supports.assign(encode(card.defects)))


def _new(config: AutopartsConfig, card: Card) -> keras.Model:
    options = config.model_dump(exclude={"name", "base", "ways", "shots", "sampled", "equalise"})
    white = 2.0**card.bits - 1 if config.equalise else None
    return build_autoparts(len(card.defects), pixels_of(card), equalise=white, **options)


def _from_base(config: AutopartsConfig, card: Card) -> tuple[keras.Model, Card]:
    """The base run's network, with its backbones frozen, for the classes of `card`."""
    assert config.base
    file = config.base / MODEL_FILE
    model = keras.saving.load_model(file, compile=False) if file.is_file() else None
    if model is None or not takes_supports(model):
        raise DefectError(f"{config.base}: model.base must name a finished fewshot_autoparts run.")
    pyramid = model.get_layer("pyramid")
    for backbone in (pyramid.first, pyramid.second or pyramid.first):
        backbone.trainable = False
    base = Card.from_json((config.base / CARD_FILE).read_bytes(), config.base)
    names = ("size", "channels", "bits", "pixel_mean", "pixel_std")
    card = replace(card, **{name: getattr(base, name) for name in names})
    return with_classes(model, len(card.defects)), card


def takes_supports(model: keras.Model) -> bool:
    return getattr(model.layers[-1], "compares", False)


def support_encoder(
    model: keras.Model, card: Card, samples: Sequence[Sample]
) -> Callable[[Sequence[str]], np.ndarray]:
    """From class names to their supports' mean features, under the model's weights at the time."""
    supports, pyramid, layer = Supports(samples, card, 0), pyramid_of(model), model.layers[-1]

    specs = tf.TensorSpec([None, *card.size, card.channels]), tf.TensorSpec([None, 4])

    @tf.function(input_signature=specs, autograph=False)
    def features(pictures: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        return layer.pooled(pyramid(pictures), boxes[:, None])

    def encode(name: str) -> np.ndarray:
        places = supports.places[name]
        pictures, boxes = supports.cut(places[:: -(-len(places) // _MOST_SUPPORTS)])
        return np.mean(features(pictures.astype(np.float32), boxes), 0)

    return lambda names: np.stack([encode(name) for name in names])
