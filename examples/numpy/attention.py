"""Attention in numpy. Put your own in its place, and check it with

    conform run attention.py:attention

The keywords that the function names are the features it is tested on. Others that it
may name: window, key_padding, bias, softcap, align, dropout with training, return_lse.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np


def attention(
    q: Any, k: Any, v: Any, *, scale: float | None = None, causal: bool = False, mask: Any = None
) -> Any:
    """q is [B,Hq,Lq,D], k is [B,Hkv,Lk,D], v is [B,Hkv,Lk,Dv]. In mask, True is visible."""
    dtype, group = q.dtype, q.shape[1] // k.shape[1]
    q, k, v = (x.astype(np.float64 if dtype == np.float64 else np.float32) for x in (q, k, v))
    k, v = k.repeat(group, axis=1), v.repeat(group, axis=1)

    scores = q @ k.swapaxes(-1, -2) * (1 / math.sqrt(q.shape[-1]) if scale is None else scale)
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=np.bool_), scores, -np.inf)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf)

    top = scores.max(axis=-1, keepdims=True)
    empty = np.isneginf(top)
    weights = np.exp(scores - np.where(empty, 0, top))
    total = np.where(empty, 1, weights.sum(axis=-1, keepdims=True))
    return (weights / total @ v).astype(dtype)


# Optional. For a PyTorch function, add "arrays": "torch".
attention.conform = {"dtype": "f32", "align": "top-left", "empty_rows": "zero"}  # type: ignore[attr-defined]
