"""Models of one ONNX node, and the call of the standard Attention operator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import helper


def one_node_model(
    operator: str, inputs: dict[str, Any], outputs: list[str], domain: str = "", **attributes: Any
) -> Any:
    """Inputs are in the operator's order. An input or attribute that is None is left out."""
    types = {
        name: helper.np_dtype_to_tensor_dtype(array.dtype)
        for name, array in inputs.items()
        if array is not None
    }
    names = [name if name in types else "" for name in inputs]
    graph = helper.make_graph(
        [helper.make_node(operator, names, outputs, domain=domain, **attributes)],
        operator,
        [helper.make_tensor_value_info(name, types[name], inputs[name].shape) for name in types],
        [helper.make_tensor_value_info(name, types[names[0]], None) for name in outputs],
    )
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=11)


def attention_engine(run: Callable[[Any, dict[str, Any]], Any], **declared: Any) -> Any:
    """Returns an engine that has run(model, inputs) evaluate an opset 23 Attention node."""

    def attention(
        q: Any,
        k: Any,
        v: Any,
        *,
        scale: float | None = None,
        causal: bool = False,
        mask: Any = None,
        key_padding: Any = None,
        bias: Any = None,
        softcap: float | None = None,
    ) -> Any:
        if scale is not None and scale < 0:
            raise NotImplementedError("opset 23 multiplies Q and K by the scale's square root")
        if key_padding is not None:
            mask = ~key_padding[:, None, None, :]
        attn_mask = bias if mask is None else mask
        inputs = {"Q": q, "K": k, "V": v}
        if attn_mask is not None:
            # A short last axis means padding in ONNX, so rows and keys are written out.
            shape = (*attn_mask.shape[:2], q.shape[2], k.shape[2])
            inputs["attn_mask"] = np.broadcast_to(attn_mask, shape).copy()
        model = one_node_model(
            "Attention", inputs, ["Y"], is_causal=int(causal), scale=scale, softcap=softcap
        )
        return run(model, inputs)

    # Opset 23 takes one of is_causal and attn_mask, and specifies the softcap after the mask.
    apart = ["causal", "mask", "key_padding", "bias", "softcap"]
    attention.conform = {  # type: ignore[attr-defined]
        "align": "top-left",
        "exclusive": [[a, b] for i, a in enumerate(apart) for b in apart[:i]],
        **declared,
    }
    return attention
