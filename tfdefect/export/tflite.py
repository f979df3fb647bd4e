"""TFLite files, of built-in operators alone."""

import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfdefect.export.graph import InferenceGraph
from tfdefect.quiet import silenced


def converter_for(graph: InferenceGraph, function: Any) -> Any:
    """function: a `tf.function` with an input signature, for one picture at a time."""
    root = tf.Module()
    root.weights = [*graph.own_variables, *(weight.value for weight in graph.model.weights)]
    concrete = function.get_concrete_function()
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete], root)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    return converter


def converted(converter: Any) -> bytes:
    with silenced(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*tf.lite.Interpreter is deprecated")
        return bytes(converter.convert())


def float_model(graph: InferenceGraph) -> bytes:
    return converted(converter_for(graph, graph.function(1, graph.card.size)))


def write_tflite(model: bytes, attachments: Mapping[str, bytes], path: Path) -> None:
    """`attachments` follow as a ZIP, which interpreters pass over."""
    path.write_bytes(model)
    with zipfile.ZipFile(path, "a") as archive:
        for name, content in attachments.items():
            archive.writestr(name, content)
