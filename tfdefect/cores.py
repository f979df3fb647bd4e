"""How many cores this process may use, and what they can do."""

import os


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def has_instructions(name: str) -> bool:
    """name: as NumPy spells it, such as `AVX2`."""
    from numpy._core._multiarray_umath import __cpu_features__  # slow to import, and seldom needed

    return bool(__cpu_features__.get(name))


def needs_pairs() -> bool:
    """Without AVX-512, oneDNN takes hundreds of times as long to convolve a batch of one picture,
    unless the kernel is a constant.
    """
    return has_instructions("AVX") and not has_instructions("AVX512F")
