"""ResNet (He et al., 2016), striding in the 3×3 convolution as timm and torchvision do."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from keras import KerasTensor, layers

from tfdefect.backbones.feedback import fed_back
from tfdefect.backbones.weights import NEW
from tfdefect.layers import ConvNorm


def resnet(
    x: KerasTensor,
    *,
    blocks: tuple[int, ...],
    bottleneck: bool,
    dilate_last: bool = False,
    stem: type[ConvNorm] = ConvNorm,
    between: Callable[[KerasTensor, str], KerasTensor] | None = None,
    feedback: Sequence[KerasTensor] = (),
    **options: Any,
) -> dict[str, KerasTensor]:
    """`dilate_last` keeps C5 at stride 16. `options` go to every `ConvNorm`.

    between: adds layers between stages. It gets a prefix for their names that marks them as new.
    feedback: see `fed_back`.
    """
    conv: Callable[..., ConvNorm] = partial(ConvNorm, **options)
    features = {}
    x = stem(64, 7, 2, name="conv1", **options)(x)
    # Zeros pad a max pool correctly here, since they follow a ReLU.
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    for stage, repeats in enumerate(blocks):
        width, dilated = 64 << stage, dilate_last and stage == 3
        spatial = partial(conv, width, 3, dilation=2 if dilated else 1)
        for block in range(repeats):
            name, shortcut = f"layer{stage + 1}-{block}-", x
            stride = 2 if stage and not block and not dilated else 1
            if bottleneck:
                x = conv(width, name=name + "conv1")(x)
                x = spatial(stride, name=name + "conv2")(x)
                x = conv(4 * width, activation=None, name=name + "conv3")(x)
            else:
                x = spatial(stride, name=name + "conv1")(x)
                x = spatial(activation=None, name=name + "conv2")(x)
            if shortcut.shape[-1] != x.shape[-1]:
                project = conv(x.shape[-1], 1, stride, activation=None, name=name + "downsample-0")
                shortcut = project(shortcut)
            x = layers.add([shortcut, x])
            x = layers.Activation("relu")(x if block else fed_back(x, feedback, stage))
        if between and stage < 3:
            x = between(x, f"{NEW}{stage}-")
        features[f"C{stage + 2}"] = x
    return {**features, "top": x}


def resnet_norm_name(conv: str) -> str:
    return conv.replace("conv", "bn").replace("downsample.0", "downsample.1")
