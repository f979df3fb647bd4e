"""Writes what timm's backbones give on a fixed input, for tests/network/test_backbones.py.

Runs in the peers' environment: python tools/peers/timm_reference.py tests/reference/timm.json
"""

import json
import sys
from pathlib import Path

import numpy as np
import timm
import torch

MODELS = {
    "mobilenetv4": "mobilenetv4_conv_small.e2400_r224_in1k",
    "mobilenetv2": "mobilenetv2_100.ra_in1k",
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "vgg16": "vgg16.tv_in1k",
}
VALUES = 200


def main() -> None:
    # Oblong, so that swapped axes and lopsided padding show.
    picture = np.sin(np.arange(96 * 128 * 3, dtype=np.float64) ** 1.1 / 50).astype(np.float32)
    picture = torch.from_numpy(picture.reshape(1, 96, 128, 3)).permute(0, 3, 1, 2)
    reference = {}
    for name, repository in MODELS.items():
        model = timm.create_model(repository, pretrained=True).eval()
        with torch.inference_mode():
            # VGG's last pool is not part of our backbone.
            extract = model.features[:-1] if name == "vgg16" else model.forward_features
            features = extract(picture).permute(0, 2, 3, 1).numpy()
        active = np.flatnonzero(features)
        places = active[np.linspace(0, len(active) - 1, VALUES).astype(int)]
        reference[name] = {
            "shape": features.shape,
            "mean": float(features.mean()),
            "places": places.tolist(),
            "values": [round(float(value), 6) for value in features.ravel()[places]],
        }
    Path(sys.argv[1]).write_text(json.dumps(reference) + "\n")


if __name__ == "__main__":
    main()
