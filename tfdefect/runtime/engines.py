"""Executes runs and SavedModels with TensorFlow."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

import tfdefect.layers  # noqa: F401 (registers the layers)
from tfdefect.card import Card
from tfdefect.cores import needs_pairs
from tfdefect.errors import DefectError
from tfdefect.export.graph import InferenceGraph
from tfdefect.files import staged, write_atomically
from tfdefect.run import FITTED_SIGNATURE, MODEL_FILE, REVIEW_FILE
from tfdefect.runtime.answers import Arrays
from tfdefect.runtime.inspector import Engine


def load_graph(run: Path, card: Card) -> InferenceGraph:
    file = run / MODEL_FILE
    try:
        graph = InferenceGraph(keras.saving.load_model(file, compile=False), card)
        memories = load_file(file := run / REVIEW_FILE)
        for place, variable in enumerate(graph.familiarity.variables):
            variable.assign(memories[str(place)])
    except (ValueError, TypeError, KeyError, OSError, zipfile.BadZipFile, SafetensorError) as error:
        raise DefectError(
            f"{file}: is missing or damaged ({type(error).__name__}). Copy the whole run again."
        ) from error
    return graph


def save_graph(graph: InferenceGraph, run: Path) -> None:
    with staged(run / MODEL_FILE) as draft:
        graph.model.save(draft)
    variables = enumerate(graph.familiarity.variables)
    write_atomically(run / REVIEW_FILE, save({str(n): each.numpy() for n, each in variables}))


def graph_engine(
    graph: InferenceGraph, card: Card, *, learning: bool = False, **options: Any
) -> Engine:
    """learning: it follows the network's weights as they change, which is slower."""
    function = graph.function(None, card.size, frozen=not learning, **options)
    engine = _engine(function.get_concrete_function(), tf.constant, graph)
    return _in_pairs(engine) if learning and needs_pairs() else engine


def _in_pairs(engine: Engine) -> Engine:
    def execute(inputs: Arrays) -> Arrays:
        if len(inputs["pixels"]) > 1:
            return engine(inputs)
        outputs = engine({name: rows.repeat(2, 0) for name, rows in inputs.items()})
        return {name: rows[:1] for name, rows in outputs.items()}

    return execute


def savedmodel_engine(path: Path) -> Engine:
    try:
        loaded = tf.saved_model.load(str(path))
        return _engine(loaded.signatures[FITTED_SIGNATURE], _packed, loaded)
    except (OSError, ValueError, KeyError, tf.errors.OpError) as error:
        raise DefectError(
            f"{path}: is damaged ({type(error).__name__}). Copy or export it again."
        ) from error


def _packed(rows: np.ndarray) -> tf.Tensor:
    return tf.constant([row.tobytes() for row in rows])


def _engine(
    function: Callable[..., Any], convert: Callable[[np.ndarray], tf.Tensor], owner: object
) -> Engine:
    """`owner` holds the variables, which the function refers to only weakly."""
    # With 10 bits in its products, a GPU would set limits that no export on a CPU agrees with.
    tf.config.experimental.enable_tensor_float_32_execution(False)

    def execute(inputs: Arrays, _owner: object = owner) -> Arrays:
        try:
            outputs = function(**{name: convert(values) for name, values in inputs.items()})
        except tf.errors.ResourceExhaustedError as error:
            raise DefectError("Memory ran out. Close other programs, or use TFLite.") from error
        return {name: values.numpy() for name, values in outputs.items()}

    return execute
