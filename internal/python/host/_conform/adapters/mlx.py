"""MLX mx.fast.scaled_dot_product_attention."""

from __future__ import annotations

from typing import Any

import mlx.core as mx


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
    sinks: Any = None,
) -> Any:
    if key_padding is not None:
        mask = ~key_padding[:, None, None, :]
    return mx.fast.scaled_dot_product_attention(
        q,
        k,
        v,
        scale=q.shape[-1] ** -0.5 if scale is None else scale,  # MLX has no default
        mask="causal" if causal else bias if mask is None else mask,
        sinks=sinks,
    )


_MASKS = ["causal", "mask", "key_padding", "bias"]  # which share one argument
attention.conform = {  # type: ignore[attr-defined]
    "version": mx.__version__,
    "arrays": "mlx",
    "dtype": "f32,f16,bf16",
    "align": "bottom-right",
    "precision": "auto,acc=f32",
    "exclusive": [[a, b] for i, a in enumerate(_MASKS) for b in _MASKS[:i]],
}
