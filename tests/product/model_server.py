"""Stands in for TF Serving: `python model_server.py BASE` prints its port and serves over REST.

As the real server does, it loads the highest version by tag into a graph session, and replays the
warm-up file first. It imports neither Keras nor tfdefect, and runs under TensorFlow 2.20 too.
"""

import base64
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

sys.modules["tfdefect"] = None

import numpy as np  # noqa: E402
import tensorflow.compat.v1 as tf  # noqa: E402
from google.protobuf.empty_pb2 import Empty  # noqa: E402
from google.protobuf.unknown_fields import UnknownFieldSet  # noqa: E402
from tensorflow.core.framework.tensor_pb2 import TensorProto  # noqa: E402


def fields(message, number):
    return [f.data for f in UnknownFieldSet(Empty.FromString(message)) if f.field_number == number]


class Model:
    def __init__(self, base):
        folder = max(
            (each for each in base.iterdir() if each.name.isdigit()),
            key=lambda each: int(each.name),
        )
        self.session = tf.Session(graph=tf.Graph())
        self.signatures = tf.saved_model.loader.load(
            self.session, ["serve"], str(folder)
        ).signature_def
        self.warmed = []
        for log in tf.io.tf_record_iterator(
            str(folder / "assets.extra/tf_serving_warmup_requests")
        ):
            [request] = fields(fields(log, 6)[0], 1)
            inputs = {
                fields(entry, 1)[0].decode(): tf.make_ndarray(
                    TensorProto.FromString(fields(entry, 2)[0])
                )
                for entry in fields(request, 2)
            }
            self.warmed.append(fields(fields(request, 1)[0], 3)[0].decode())
            self.run(self.warmed[-1], inputs)

    def run(self, name, inputs):
        signature = self.signatures[name]
        assert all(info.dtype != tf.uint16 for info in signature.inputs.values())
        feeds = {info.name: inputs[key] for key, info in signature.inputs.items()}
        return self.session.run({key: info.name for key, info in signature.outputs.items()}, feeds)

    def predict(self, request):
        name, rows = request.get("signature_name", "serving_default"), request.get("instances")
        keys = list(self.signatures[name].inputs)
        if rows is None:
            return {"outputs": {k: plain(v) for k, v in self.run(name, request["inputs"]).items()}}
        named = isinstance(rows[0], dict)
        outputs = self.run(
            name, {key: [row[key] if named else row for row in rows] for key in keys}
        )
        assert {len(values) for values in outputs.values()} == {len(rows)}
        return {
            "predictions": [{k: plain(v)[n] for k, v in outputs.items()} for n in range(len(rows))]
        }


def plain(values):
    return (np.vectorize(bytes.decode)(values) if values.dtype == object else values).tolist()


def binary(value):
    return base64.b64decode(value["b64"]) if set(value) == {"b64"} else value


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(
            self.rfile.read(int(self.headers["Content-Length"])), object_hook=binary
        )
        status, answer = 404, {"error": "Servable not found for request"}
        if self.path == "/v1/models/parts:predict":
            try:
                status, answer = 200, model.predict(request)
            except tf.errors.OpError as error:
                status, answer = 400, {"error": error.message}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


if __name__ == "__main__":
    model = Model(Path(sys.argv[1]))
    assert "serving_default" in model.warmed
    server = HTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
