"""MobileNetV2 (Sandler et al., 2018) and MobileNetV4-conv-small (Qin et al., 2024).

Layers carry timm's names, with `-` for `.`, so that its weights find their place.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from keras import KerasTensor, layers

from tfdefect.backbones.feedback import fed_back
from tfdefect.layers import ConvNorm

# Expansion, channels, repeats, stride.
_V2_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)
_V2_LEVELS = {1: "C2", 2: "C3", 4: "C4", 6: "C5"}

# Per stage: channels, then each block's first depthwise kernel, middle one (0: none), expansion.
_V4_STAGES = (
    (96, ((5, 5, 3), (0, 3, 2), (0, 3, 2), (0, 3, 2), (0, 3, 2), (3, 0, 4))),
    (128, ((3, 3, 6), (5, 5, 4), (0, 5, 4), (0, 5, 3), (0, 3, 4), (0, 3, 4))),
)


def mobilenetv2(x: KerasTensor, **options: Any) -> dict[str, KerasTensor]:
    """`options` go to every `ConvNorm`."""
    conv: Callable[..., ConvNorm] = partial(ConvNorm, **{"activation": "relu6", **options})
    features = {}
    x = conv(32, 3, 2, name="conv_stem")(x)
    for stage, (expansion, channels, repeats, stride) in enumerate(_V2_STAGES):
        for block in range(repeats):
            name, shortcut = f"blocks-{stage}-{block}-conv_", x
            if expansion > 1:
                x = conv(x.shape[-1] * expansion, name=name + "pw")(x)
            x = conv(None, 3, 1 if block else stride, name=name + "dw")(x)
            x = conv(channels, activation=None, name=name + ("pwl" if stage else "pw"))(x)
            if block:
                x = layers.add([shortcut, x])
        if stage in _V2_LEVELS:
            features[_V2_LEVELS[stage]] = x
    return {**features, "top": conv(1280, name="conv_head")(x)}


def mobilenetv2_norm_name(conv: str) -> str:
    block, _, kind = conv.rpartition("conv_")
    order = ("dw", "pw") if block == "blocks.0.0." else ("pw", "dw", "pwl")
    return f"{block}bn{order.index(kind) + 1}" if block else {"stem": "bn1", "head": "bn2"}[kind]


def mobilenetv4(
    x: KerasTensor, *, feedback: Sequence[KerasTensor] = (), **options: Any
) -> dict[str, KerasTensor]:
    """`feedback`: see `fed_back`. `options` go to every `ConvNorm`."""
    conv: Callable[..., ConvNorm] = partial(ConvNorm, **options)
    features = {}
    x = conv(32, 3, 2, name="conv_stem")(x)
    for stage, (wide, channels) in enumerate(((32, 32), (96, 64))):
        x = conv(wide, 3, 2, name=f"blocks-{stage}-0-conv")(x)
        x = fed_back(x, feedback, stage)
        x = features[f"C{stage + 2}"] = conv(channels, name=f"blocks-{stage}-1-conv")(x)
    for stage, (channels, blocks) in enumerate(_V4_STAGES, start=2):
        for block, (first, middle, expansion) in enumerate(blocks):
            name, shortcut = f"blocks-{stage}-{block}-", x
            if first:
                x = conv(None, first, activation=None, name=name + "dw_start-conv")(x)
            x = conv(x.shape[-1] * expansion, name=name + "pw_exp-conv")(x)
            if middle:
                x = conv(None, middle, 1 if block else 2, name=name + "dw_mid-conv")(x)
            x = conv(channels, activation=None, name=name + "pw_proj-conv")(x)
            x = layers.add([shortcut, x]) if block else fed_back(x, feedback, stage)
        features[f"C{stage + 2}"] = x
    return {**features, "top": conv(960, name="blocks-4-0-conv")(x)}


def mobilenetv4_norm_name(conv: str) -> str:
    if conv == "conv_stem":
        return "bn1"
    return conv.removesuffix("conv") + ("bn" if "_" in conv else "bn1")
