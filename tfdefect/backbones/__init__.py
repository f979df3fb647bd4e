"""Feature extractors and their ImageNet weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import keras

from tfdefect.backbones import mobilenet, plain, resnet
from tfdefect.backbones.weights import download, load_timm_weights, pretrained_layers
from tfdefect.errors import DefectError


@dataclass(frozen=True)
class Backbone:
    """layers: maps a tensor to its features. repository: timm's name for the weights."""

    layers: Callable[..., dict[str, keras.KerasTensor]]
    repository: str | None = None
    norm_name: Callable[[str], str] = str


def _resnet(name: str, blocks: tuple[int, ...], bottleneck: bool) -> Backbone:
    layers = partial(resnet.resnet, blocks=blocks, bottleneck=bottleneck)
    return Backbone(layers, f"{name}.a1_in1k", resnet.resnet_norm_name)


BACKBONES = {
    "mobilenetv4": Backbone(
        mobilenet.mobilenetv4,
        "mobilenetv4_conv_small.e2400_r224_in1k",
        mobilenet.mobilenetv4_norm_name,
    ),
    "mobilenetv2": Backbone(
        mobilenet.mobilenetv2, "mobilenetv2_100.ra_in1k", mobilenet.mobilenetv2_norm_name
    ),
    "resnet18": _resnet("resnet18", (2, 2, 2, 2), bottleneck=False),
    "resnet50": _resnet("resnet50", (3, 4, 6, 3), bottleneck=True),
    "resnet101": _resnet("resnet101", (3, 4, 23, 3), bottleneck=True),
    "vgg16": Backbone(plain.vgg16, "vgg16.tv_in1k"),
    "alexnet": Backbone(plain.alexnet),
}


def build_backbone(
    name: str,
    *,
    weights: str | Path | None = "imagenet",
    levels: Sequence[str] | None = None,
    frozen: int = 0,
    frozen_depthwise: bool = False,
    size: tuple[int | None, int | None] = (None, None),
    **options: Any,
) -> keras.Model:
    """A functional model from standardised RGB (B, H, W, 3) to a dict of feature maps.

    weights: `imagenet`, a timm safetensors file, or None for a random start.
    levels: `Cn` has stride 2ⁿ; `top` is what the ImageNet classifier pooled. By default, all.
    frozen: how many of the first convolutions do not learn. They are the costliest to train.
        Random weights are never frozen.
    frozen_depthwise: whether depthwise kernels do not learn either. They hold few weights, but
        their gradients take a third of a step on a CPU.
    options: for every `ConvNorm`, such as `fixed_statistics=True`; or, for ResNets and
        MobileNetV4, `feedback` inputs, which the model then takes after the picture.
    """
    backbone = BACKBONES[name]
    images = keras.Input((*size, 3))
    features = backbone.layers(images, **options)
    inputs = [images, *options["feedback"]] if "feedback" in options else images
    model = keras.Model(inputs, {level: features[level] for level in levels or features}, name=name)
    if weights is not None:
        if backbone.repository is None:
            raise DefectError(f"timm has no weights for {name}. Add --set model.weights=null.")
        path = download(backbone.repository) if weights == "imagenet" else Path(weights)
        load_timm_weights(model, path, backbone.repository, backbone.norm_name)
        for place, layer in enumerate(pretrained_layers(model)):
            layer.trainable = place >= frozen
            if frozen_depthwise and not layer.filters:
                layer.kernel.trainable = False
    return model
