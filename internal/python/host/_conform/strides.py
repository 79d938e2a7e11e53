"""Non-contiguous views. Reproducers include this file."""

from typing import Any, Callable

import numpy as np


def strided(values: Any, arrangement: str, convert: Callable[[Any], Any]) -> Any:
    """Stores values as arranged, converts the whole store, and returns a view of them."""
    if arrangement == "transposed" and values.ndim > 2:
        return convert(values.swapaxes(1, 2).copy()).swapaxes(1, 2)
    if arrangement == "transposed" and values.ndim == 2:
        return convert(values.T.copy()).T
    shape, window = list(values.shape), [slice(None)] * values.ndim
    if arrangement == "stepped":
        shape[-1], window[-1] = 2 * shape[-1], slice(None, None, 2)
    else:
        # Eight elements keep rows on the 16-byte boundaries that GPU kernels ask for.
        for axis, margin in [(-1, 8), (-2, 1)][: values.ndim]:
            window[axis] = slice(margin, margin + shape[axis])
            shape[axis] += 2 * margin
    store = np.empty(shape, values.dtype)
    store.view(np.uint8).fill(0xFF)  # NaN in every float type, so that a stray read shows
    store[tuple(window)] = values
    return convert(store)[tuple(window)]
