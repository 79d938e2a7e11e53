"""The call of scaled_dot_product_attention that the torch adapters share."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


def sdpa_engine(backend: str | None, **declared: Any) -> Any:
    """Returns an engine that runs on the named back end, or on the one that torch picks."""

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
        dropout: float = 0.0,
        training: bool = False,
    ) -> Any:
        if key_padding is not None:
            mask = ~key_padding[:, None, None, :]
        try:
            with sdpa_kernel(getattr(SDPBackend, backend)) if backend else nullcontext():
                return torch.nn.functional.scaled_dot_product_attention(
                    q,
                    k,
                    v,
                    attn_mask=bias if mask is None else mask,
                    dropout_p=dropout if training else 0.0,
                    is_causal=causal,
                    scale=scale,
                    enable_gqa=q.shape[1] != k.shape[1],
                )
        except RuntimeError as error:
            if backend and "No available kernel" in str(error):
                raise NotImplementedError(f"{backend} does not take these inputs") from error
            raise

    # There is one attn_mask, and torch documents it as an error together with is_causal.
    masks = ["causal", "mask", "key_padding", "bias"]
    attention.conform = {  # type: ignore[attr-defined]
        "version": torch.__version__,
        "arrays": "torch",
        "align": "top-left",
        "exclusive": [[a, b] for i, a in enumerate(masks) for b in masks[:i]],
        **declared,
    }
    return attention
