from __future__ import annotations

from typing import Any

import numpy as np

from . import Framework


class Numpy(Framework):
    def use_device(self, device: str) -> None:
        if device != "cpu":
            raise ValueError("numpy arrays live on the CPU; choose others with --arrays")

    def from_raw(self, raw: Any, dtype: str) -> Any:
        if dtype != "bfloat16":
            return raw
        try:
            import ml_dtypes
        except ImportError:
            raise NotImplementedError("bf16 numpy arrays need `pip install ml_dtypes`") from None
        return raw.view(ml_dtypes.bfloat16)

    def to_raw(self, array: Any) -> Any:
        array = np.asarray(array)
        return array.view(np.uint16) if array.dtype.type.__name__ == "bfloat16" else array


FRAMEWORK = Numpy()
