"""JAX jax.nn.dot_product_attention, on its XLA implementation, under jit."""

from __future__ import annotations

from typing import Any

import jax

# JAX runs f16 only outside jit, where it can fall back from a precision that CPUs lack.
_eager = jax.nn.dot_product_attention
_compiled = jax.jit(_eager, static_argnames="is_causal")


def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    scale: float | None = None,
    causal: bool = False,
    window: tuple[int, int] | None = None,
    mask: Any = None,
    key_padding: Any = None,
    bias: Any = None,
    kv_len: Any = None,
) -> Any:
    if key_padding is not None:
        present = ~key_padding[:, None, None, :]
        mask = present if mask is None else mask & present
    # JAX has no value for an unbounded side.
    longest = max(q.shape[1], k.shape[1])
    sides = window and tuple(longest if side < 0 else min(side, longest) for side in window)
    return (_eager if q.dtype == "float16" else _compiled)(
        q,
        k,
        v,
        bias,
        mask,
        scale=scale,
        is_causal=causal,
        key_value_seq_lengths=kv_len,
        local_window_size=sides,
    )


attention.conform = {  # type: ignore[attr-defined]
    "version": jax.__version__,
    "arrays": "jax",
    "layout": "blhd",
    "dtype": "f32,bf16",
    "align": "top-left",
    "precision": "auto,acc=f32",  # the softmax is in f32 even for f64 input
    "value_size": False,
}
