"""Executes a `.tflite` export with LiteRT."""

import threading
import zipfile
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tfdefect.card import DECODER_FILE
from tfdefect.cores import usable_cores
from tfdefect.errors import DefectError
from tfdefect.quiet import silenced
from tfdefect.runtime.answers import Arrays
from tfdefect.runtime.attachments import inspector_from, read_attachments
from tfdefect.runtime.inspector import Engine, Inspector

_MAX_THREADS = 4


def load_tflite(path: Path) -> Inspector:
    try:
        with zipfile.ZipFile(path) as archive:
            attachments = read_attachments(zipfile.Path(archive), path)
            decoder = archive.read(DECODER_FILE) if DECODER_FILE in archive.namelist() else None
        return inspector_from(attachments, lambda _: lite_engine(path.read_bytes(), decoder), path)
    except (zipfile.BadZipFile, ValueError, RuntimeError) as error:
        raise DefectError(
            f"{path}: is not a whole .tflite file from `tfdefect export` ({error}). "
            "Copy or export it again."
        ) from None


def lite_engine(model: bytes, decoder: bytes | None = None) -> Engine:
    network = LiteEngine(model)
    if decoder is None:
        return network
    decode = LiteEngine(decoder)

    def execute(inputs: Arrays) -> Arrays:
        maps = network(inputs)
        for name, (scale, zero) in network.quantisation.items():
            maps[name] = (maps[name].astype(np.float32) - zero) * scale
        return decode(inputs | maps)

    return execute


class LiteEngine:
    def __init__(self, content: bytes) -> None:
        self._lock = threading.Lock()
        with silenced(output=False):
            threads = min(_MAX_THREADS, usable_cores())
            self._interpreter = Interpreter(model_content=content, num_threads=threads)
            self._interpreter.allocate_tensors()
        # Tensors by index: the signature runner's checks cost a tenth of a small network's time.
        runner = self._interpreter.get_signature_runner()
        self._inputs, self._outputs = (
            {name: detail["index"] for name, detail in details.items()}
            for details in (runner.get_input_details(), runner.get_output_details())
        )
        outputs = runner.get_output_details()
        self.quantisation = {name: detail["quantization"] for name, detail in outputs.items()}

    def __call__(self, inputs: Arrays) -> Arrays:
        rows = []
        with self._lock:
            for row in range(len(inputs["pixels"])):
                for name, index in self._inputs.items():
                    self._interpreter.set_tensor(index, inputs[name][row : row + 1])
                self._interpreter.invoke()
                rows.append([self._interpreter.get_tensor(at) for at in self._outputs.values()])
        columns = rows[0] if len(rows) == 1 else map(np.concatenate, zip(*rows, strict=True))
        return dict(zip(self._outputs, columns, strict=True))
