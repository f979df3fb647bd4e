"""How a recursive pyramid reaches into the backbone of its second pass."""

from collections.abc import Sequence

from keras import KerasTensor, layers

from tfdefect.backbones.weights import NEW


def fed_back(x: KerasTensor, feedback: Sequence[KerasTensor], stage: int) -> KerasTensor:
    """`x`, from the first block of C(stage + 2), plus that level's feedback: at first times zero.

    feedback: maps for C3, C4 and C5, or none.
    """
    if not feedback or not stage:
        return x
    silent = layers.Conv2D(
        x.shape[-1], 1, kernel_initializer="zeros", name=f"{NEW}{stage}-feedback"
    )
    return layers.add([x, silent(feedback[stage - 1])])
