"""Shapes that stay static where they are known."""

from typing import Any

import tensorflow as tf


def spatial_size(x: tf.Tensor) -> tuple[Any, Any]:
    """Height and width of (B, H, W, C): plain numbers if known, so TFLite's graph is static."""
    height, width = (x.shape[axis] or tf.shape(x)[axis] for axis in (1, 2))
    return height, width
