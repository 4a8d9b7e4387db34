"""bf16 is the upper half of a float32: the same range, with 8 significant bits."""

import numpy as np


def bits_of(matrix: np.ndarray) -> np.ndarray:
    """Rounded towards zero, which is as good as any way for making inputs."""
    return (matrix.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


def as_bf16(matrix: np.ndarray) -> np.ndarray:
    """The same numbers as `bits_of` stands for, in float32."""
    return (bits_of(matrix).astype(np.uint32) << 16).view(np.float32)
