from __future__ import annotations

from typing import Any

import mlx.core as mx
import numpy as np

from . import Framework


class Mlx(Framework):
    def use_device(self, device: str) -> None:
        mx.set_default_device(getattr(mx, device))

    def from_raw(self, raw: Any, dtype: str) -> Any:
        if dtype == "float64":  # which mx.array would otherwise narrow
            return mx.array(raw, dtype=mx.float64)
        return mx.array(raw).view(mx.bfloat16) if dtype == "bfloat16" else mx.array(raw)

    def to_raw(self, array: Any) -> Any:
        array = array.view(mx.uint16) if array.dtype == mx.bfloat16 else array
        mx.eval(array)  # an error in a lazy graph must surface here, where it can be caught
        return np.array(array)

    def seed(self, seed: int) -> None:
        mx.random.seed(seed)


FRAMEWORK = Mlx()
