"""Keeps the native libraries' start-up chatter off the terminal."""

import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfdefect.cores import usable_cores

_REDIRECTING = threading.RLock()  # Or one thread may restore what another has put in place.


@contextmanager
def silenced(*, output: bool = True) -> Iterator[None]:
    """Discard standard error and, with `output`, standard output: also what C++ code writes."""
    with _REDIRECTING, _discarding((1, 2) if output else (2,)):
        yield


@contextmanager
def _discarding(descriptors: tuple[int, ...]) -> Iterator[None]:
    sys.stdout.flush()
    sys.stderr.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in descriptors}
    try:
        with Path(os.devnull).open("wb") as nowhere:
            for descriptor in saved:
                os.dup2(nowhere.fileno(), descriptor)
        yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        for descriptor, original in saved.items():
            os.dup2(original, descriptor)
            os.close(original)


def import_tensorflow(*, for_training: bool = False) -> None:
    """Import TensorFlow and Keras without their noise. Call it before any module that uses them."""
    if "tensorflow" in sys.modules:
        return
    if for_training and usable_cores() <= 2:
        # Each core then has a lane of the training step to itself; see `training.devices.lanes`.
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    collecting = gc.isenabled()
    gc.disable()  # The import makes a million objects, and searching them for garbage finds none.
    try:
        with silenced():
            import tensorflow as tf

            tf.get_logger().setLevel("ERROR")
            tf.config.list_physical_devices()
    finally:
        gc.freeze()
        if collecting:
            gc.enable()
