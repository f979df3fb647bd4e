"""SavedModels, laid out for TF Serving."""

import base64
import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tfdefect.card import CARD_FILE, GOLDEN_FILE
from tfdefect.data.images import as_png, read_image
from tfdefect.errors import DefectError
from tfdefect.export.any_size import for_each, inspect_any_size
from tfdefect.export.decoding import decode_picture
from tfdefect.export.graph import InferenceGraph, Outputs
from tfdefect.export.warmup import write_warmup
from tfdefect.results import UNKNOWN, VERDICTS
from tfdefect.run import ATTACHMENTS_SIGNATURE, EXTRA_ASSETS, FITTED_SIGNATURE

_ENCODED_INPUTS = ("image_bytes", "reference_bytes")
_UNSERVABLE = {"XlaCallModule", "PyFunc", "PyFuncStateless", "EagerPyFunc"}


def write_savedmodel(graph: InferenceGraph, attachments: Mapping[str, bytes], path: Path) -> None:
    root = tf.Module()
    root.weights = graph.own_variables
    signatures = _Signatures(graph, attachments)
    tf.saved_model.save(root, str(path), signatures.functions())
    refuse_unservable(path)
    (path / EXTRA_ASSETS).mkdir()
    for name, content in attachments.items():
        (path / EXTRA_ASSETS / name).write_bytes(content)
    write_warmup(path / EXTRA_ASSETS, signatures.warmup_requests())


def refuse_unservable(path: Path) -> None:
    """The server has no Python and, by default, no XLA. It would fail on its first request."""
    graph = SavedModel.FromString((path / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    for nodes in (graph.node, *(function.node_def for function in graph.library.function)):
        for node in nodes:
            compiled = "_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b
            if compiled or node.op in _UNSERVABLE:
                raise DefectError(
                    f"The model's {node.name} needs XLA or Python, which TF Serving lacks. "
                    "Build it without grouped convolutions and Python functions."
                )


class _Signatures:
    """Every signature calls one trace of the inference graph."""

    def __init__(self, graph: InferenceGraph, attachments: Mapping[str, bytes]) -> None:
        self._card = card = graph.card
        self._attachments = attachments
        whole_pictures = card.scale is not None and not card.searches
        size = (None, None) if whole_pictures else card.size
        self._core = graph.function(None, size, frozen=True, dtype=tf.float32)
        self._golden = read_image(attachments[GOLDEN_FILE]) if GOLDEN_FILE in attachments else None
        self._levels = "uint8" if card.bits == 8 else "int32"  # The server's JSON has no uint16.
        self._given = len(card.inputs) - (self._golden is not None)

    def functions(self) -> dict[str, Any]:
        card, given = self._card, self._given
        return {
            "serving_default": _traced(self._encoded, _ENCODED_INPUTS[:given], tf.string),
            "pixels": _traced(self._raw, card.inputs[:given], self._levels, rank=4),
            FITTED_SIGNATURE: _traced(self._fitted, card.inputs, tf.string),
            ATTACHMENTS_SIGNATURE: _traced(self._files, ["nothing"], tf.int32),
        }

    def warmup_requests(self) -> dict[str, dict[str, object]]:
        card, given = self._card, self._given
        flat = np.full((*card.size, card.channels), round(card.pixel_mean), card.dtype)
        picture = flat if self._golden is None else self._golden
        return {
            "serving_default": {name: [as_png(picture)] for name in _ENCODED_INPUTS[:given]},
            "pixels": dict.fromkeys(card.inputs[:given], picture[None].astype(self._levels)),
            FITTED_SIGNATURE: {name: [flat.tobytes()] for name in card.inputs},
        }

    def _encoded(self, *files: tf.Tensor) -> Outputs:
        def one(*files: tf.Tensor) -> Outputs:
            return self._raw(*(decode_picture(each[0], self._card)[None] for each in files))

        return for_each(one, *files)

    def _raw(self, *pictures: tf.Tensor) -> Outputs:
        if self._golden is not None:
            pictures = (*pictures, tf.repeat(self._golden[None], tf.shape(pictures[0])[0], axis=0))
        message = "A picture and its reference differ in size."
        sizes = [tf.shape(each)[:3] for each in (pictures[0], pictures[-1])]
        with tf.control_dependencies([tf.Assert(tf.reduce_all(tf.equal(*sizes)), [message])]):
            outputs = inspect_any_size(self._core, self._card, *map(tf.identity, pictures))
        public = {name: each for name, each in outputs.items() if name not in ("readings", "heat")}
        public["verdict"] = tf.gather(VERDICTS, outputs["verdict"])
        for name in public.keys() & {"label", "box_labels"}:
            public[name] = tf.gather([UNKNOWN, *self._card.classes], outputs[name] + 1)
        return public

    def _fitted(self, *packed: tf.Tensor) -> Outputs:
        """Pixels as bytes, since JSON numbers would be four times as long."""
        card = self._card
        shape = [-1, *card.size, card.channels]
        pixels = (tf.reshape(tf.io.decode_raw(each, card.dtype), shape) for each in packed)
        outputs = self._core(*(tf.cast(each, tf.float32) for each in pixels))
        return {**outputs, "card": self._stamp(packed[0])}

    def _files(self, rows: tf.Tensor) -> Outputs:
        files = {name: base64.b64encode(each).decode() for name, each in self._attachments.items()}
        return {"files": tf.fill(tf.shape(rows), json.dumps(files)), "card": self._stamp(rows)}

    def _stamp(self, rows: tf.Tensor) -> tf.Tensor:
        """Lets a client notice that the server has moved on to a model with another card."""
        return tf.fill(tf.shape(rows), zlib.crc32(self._attachments[CARD_FILE]) >> 1)


def _traced(work: Callable[..., Outputs], names: Sequence[str], dtype: Any, rank: int = 1) -> Any:
    specs = [tf.TensorSpec([None] * rank, dtype, name) for name in names]
    return tf.function(lambda *inputs: work(*inputs), specs, autograph=False)
