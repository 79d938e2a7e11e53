"""onnxruntime's GroupQueryAttention on the CPU: causal attention over a KV cache."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnxruntime

from ._onnx import one_node_model
from ._ort import run_model


def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    scale: float | None = None,
    causal: bool = False,
    window: tuple[int, int] = (-1, -1),
    softcap: float | None = None,
    kv_len: Any = None,
    sinks: Any = None,
) -> Any:
    batch, heads, new, _ = q.shape
    lengths = np.full(batch, k.shape[2], np.int32) if kv_len is None else kv_len
    if not (causal or window[1] == 0 or new == 1):
        raise NotImplementedError("GroupQueryAttention is always causal")
    if lengths.min() < new:
        raise NotImplementedError("each query must bring a key of its own")
    if batch > 1 and 1 < new < lengths.max():
        raise NotImplementedError("several new tokens after a past need a batch of 1")

    def packed(x: Any) -> Any:
        return x.swapaxes(1, 2).reshape(batch, new, -1)

    def newest(cache: Any) -> Any:
        return packed(np.stack([cache[b, :, n - new : n] for b, n in enumerate(lengths)]))

    # The operator writes the newest keys into the cache itself, over the same values.
    inputs = {
        "query": packed(q),
        "key": newest(k),
        "value": newest(v),
        "past_key": k,
        "past_value": v,
        "seqlens_k": lengths - 1,
        "total_sequence_length": np.array([lengths.max()], np.int32),
    }
    if sinks is not None:
        unused = ["cos_cache", "sin_cache", "position_ids", "attention_bias"]
        inputs.update(dict.fromkeys(unused), head_sink=sinks)
    model = one_node_model(
        "GroupQueryAttention",
        inputs,
        ["output", "present_key", "present_value"],
        domain="com.microsoft",
        num_heads=heads,
        kv_num_heads=k.shape[1],
        scale=scale,
        softcap=softcap,
        local_window_size=window[0] + 1 if window[0] >= 0 else -1,  # it counts the query's key
    )
    return run_model(model, inputs).reshape(batch, new, heads, -1).swapaxes(1, 2)


attention.conform = {  # type: ignore[attr-defined]
    "version": onnxruntime.__version__,
    "dtype": "f32,f16",
    "align": "bottom-right",
    "head_sizes": range(8, 257, 8),
    "features": "gqa,cross_length",
    "unsupported": "value_size,strided",
}
