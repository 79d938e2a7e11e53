"""The ONNX Attention operator (opset 23) on onnxruntime's CPU provider."""

import onnxruntime

from ._onnx import attention_engine
from ._ort import run_model

attention = attention_engine(run_model, version=onnxruntime.__version__, dtype="f32,f16")
