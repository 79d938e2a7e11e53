"""The ONNX Attention operator (opset 23) on the onnx package's reference evaluator."""

from __future__ import annotations

from typing import Any

import onnx
from onnx.reference import ReferenceEvaluator

from ._onnx import attention_engine


def _evaluate(model: Any, inputs: dict[str, Any]) -> Any:
    return ReferenceEvaluator(model).run(None, inputs)[0]


attention = attention_engine(_evaluate, version=onnx.__version__, dtype="f32,f16,bf16")
