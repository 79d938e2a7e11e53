"""The ONNX Attention operator (opset 23) on onnxruntime's CPU provider."""

from __future__ import annotations

from typing import Any

import onnxruntime

from ._onnx import attention_engine
from ._ort import run_model


def _run(model: Any, inputs: dict[str, Any]) -> Any:
    try:
        return run_model(model, inputs)
    except Exception as error:
        if "scale must be greater than 0" in str(error):
            raise NotImplementedError("onnxruntime refuses a scale that is not positive") from None
        raise


attention = attention_engine(_run, version=onnxruntime.__version__, dtype="f32,f16")
