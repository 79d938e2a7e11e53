"""Runs a model on onnxruntime's CPU provider."""

from __future__ import annotations

from typing import Any

import onnxruntime

onnxruntime.set_default_logger_severity(4)  # its log repeats each exception, with the time


def run_model(model: Any, inputs: dict[str, Any]) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # each case has a session, and a pool is slow to start
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return session.run(None, {name: x for name, x in inputs.items() if x is not None})[0]
