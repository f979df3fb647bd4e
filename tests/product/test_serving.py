import base64
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from parts import command, lines, with_pits
from PIL import Image

import tfdefect
from tfdefect.data.images import as_png, read_image
from tfdefect.errors import DefectError
from tfdefect.export.decoding import decode_picture
from tfdefect.export.savedmodel import refuse_unservable


@contextmanager
def stand_in(base):
    """SERVING_PYTHON names an interpreter with another TensorFlow, such as Serving's own."""
    arguments = [
        os.getenv("SERVING_PYTHON", sys.executable),
        Path(__file__).with_name("model_server.py"),
        base,
    ]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


@contextmanager
def real(base):
    if not shutil.which("tensorflow_model_server"):
        pytest.skip("tensorflow_model_server is not on the PATH")
    with socket.socket() as one, socket.socket() as other:
        for each in (one, other):
            each.bind(("127.0.0.1", 0))
        port, grpc = one.getsockname()[1], other.getsockname()[1]
    options = [
        f"--port={grpc}",
        f"--rest_api_port={port}",
        "--model_name=parts",
        f"--model_base_path={base}",
    ]
    with subprocess.Popen(["tensorflow_model_server", *options]) as process:
        try:
            for _ in range(120):
                with (
                    suppress(OSError),
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/v1/models/parts"),
                ):
                    break
                time.sleep(0.5)
            yield port
        finally:
            process.kill()


@pytest.fixture(scope="module", params=[stand_in, real])
def address(request, detector, forms):
    with request.param(forms(detector)["savedmodel"].parent) as port:
        yield f"http://127.0.0.1:{port}/v1/models/parts"


def ask(address, instances, **more):
    body = json.dumps({"instances": instances, **more}).encode()
    with urllib.request.urlopen(f"{address}:predict", body) as response:
        return json.load(response)["predictions"]


def encoded(content):
    return {"b64": base64.b64encode(content).decode()}


def saved(pixels, kind, **options):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def test_one_request_takes_files_of_different_kinds_and_sizes(address, detector, forms):
    rng = np.random.default_rng(3)
    files = [
        saved(with_pits(rng, (96, 128), [(30, 40)])[0], "JPEG", quality=98),
        saved(with_pits(rng, (96, 128), [])[0], "PNG"),
        saved(with_pits(rng, (50, 70), [(9, 20)])[0], "BMP"),
    ]
    wanted = tfdefect.load(forms(detector)["tflite"]).inspect(files)
    assert [each["verdict"] for each in wanted] == ["fail", "pass", "fail"]
    for row, result in zip(ask(address, list(map(encoded, files))), wanted, strict=True):
        assert (row["verdict"], row["label"]) == (result["verdict"], result["label"])
        assert row["score"] == pytest.approx(result["score"], abs=1e-4)
        for place, defect in enumerate(result["defects"]):
            assert row["box_labels"][place] == defect["label"]
            np.testing.assert_allclose(row["boxes"][place], defect["box"], atol=0.02)


def test_raw_pixels_of_any_size(address):
    picture, [(_, box)] = with_pits(np.random.default_rng(3), (150, 201), [(160, 120)])
    [row] = ask(address, [picture[..., None].tolist()], signature_name="pixels")
    assert row["verdict"] == "fail"
    np.testing.assert_allclose(row["boxes"][0], box, atol=3)


def test_a_bad_picture_never_passes(address):
    good = with_pits(np.random.default_rng(3), (96, 128), [])[0]
    whole = [saved(good, kind) for kind in ("JPEG", "PNG", "BMP")]
    cut = [each[: len(each) * 3 // 4] for each in whole]
    for bad in (b"", b"text" * 20, *cut, as_png(good[..., None].astype(np.uint16) * 257)):
        with pytest.raises(urllib.error.HTTPError):
            ask(address, [encoded(whole[1]), encoded(bad)])


def test_an_address_serves_as_a_model(address, detector, forms, pitted):
    pictures = sorted(pitted.rglob("*.png"))[:12]
    wanted = tfdefect.load(forms(detector)["savedmodel"]).inspect(pictures)
    for found, result in zip(lines(command("predict", address, *pictures)), wanted, strict=True):
        assert found["verdict"] == result["verdict"]
        assert len(found["defects"]) == len(result["defects"])
        assert found["score"] == pytest.approx(result["score"], abs=1e-4)
    with pytest.raises(DefectError, match="404"):
        tfdefect.load(address + "s")


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_graph_decodes_as_opencv_does(detector, kind, orientation):
    card = tfdefect.card.Card.from_json((detector.path / "model.json").read_bytes(), "")
    exif = Image.Exif()
    exif.endian, exif[0x0112] = "<>"[orientation % 2], orientation
    pixels = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)
    file = saved(pixels, kind, exif=exif)
    np.testing.assert_array_equal(decode_picture(tf.constant(file), card), read_image(file))


@pytest.mark.parametrize(
    "work",
    [tf.function(tf.sin, jit_compile=True), lambda x: tf.numpy_function(np.sin, [x], x.dtype)],
)
def test_operators_that_the_server_lacks_are_refused(tmp_path, work):
    function = tf.function(lambda x: work(x), [tf.TensorSpec([1])], autograph=False)
    tf.saved_model.save(tf.Module(), tmp_path, {"serving_default": function})
    with pytest.raises(DefectError, match="XLA or Python"):
        refuse_unservable(tmp_path)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("BMP", "P"), ("BMP", "L"), ("BMP", "RGB"), ("WEBP", "RGB"), ("WEBP", "RGBA")],
)
def test_the_graph_decodes_palettes_alpha_and_late_exif(detector, kind, mode):
    card = tfdefect.card.Card.from_json((detector.path / "model.json").read_bytes(), "")
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (250, 301, 3), np.uint8))
    picture = picture.quantize(64) if mode == "P" else picture.convert(mode)
    if mode == "RGBA":
        picture.putalpha(254)
    picture.save(file, kind, exif=exif, lossless=True)
    data = file.getvalue() + b"\0\0" * (kind == "BMP")
    found = decode_picture(tf.constant(data), card)
    np.testing.assert_array_equal(found, np.broadcast_to(read_image(data), found.shape))


def test_a_savedmodels_kernels_are_constants(detector, forms):
    """oneDNN can take hundreds of times as long for one picture if they are variables."""
    stored = tf.train.list_variables(str(forms(detector)["savedmodel"] / "variables" / "variables"))
    assert stored and all(len(shape) < 4 for _, shape in stored)
