"""PyTorch nn.MultiheadAttention, on its train, eval and no-grad paths.

A case takes the path that it would in real use: train with dropout, eval where
gradients are wanted, and otherwise eval under no_grad, which allows the fast path.
"""

from __future__ import annotations

import functools
from typing import Any

import torch


@functools.cache
def _module(width: int, heads: int, dropout: float) -> Any:
    """Its own parameters are never used, so they take no memory."""
    return torch.nn.MultiheadAttention(width, heads, dropout, batch_first=True, device="meta")


def layer(
    x: Any,
    w_qkv: Any,
    w_out: Any,
    *,
    heads: int,
    causal: bool = False,
    key_padding: Any = None,
    dropout: float = 0.0,
    training: bool = False,
) -> Any:
    _, length, width = x.shape
    module = _module(width, heads, dropout).train(training)
    parameters = {
        "in_proj_weight": w_qkv,
        "in_proj_bias": x.new_zeros(3 * width),  # the fast path needs biases
        "out_proj.weight": w_out,
        "out_proj.bias": x.new_zeros(width),
    }
    future = x.new_ones(length, length, dtype=torch.bool).triu(1) if causal else None
    options = {
        "key_padding_mask": key_padding,
        "attn_mask": future,
        "is_causal": causal,
        "need_weights": False,
    }
    with torch.set_grad_enabled(training or x.requires_grad):
        return torch.func.functional_call(module, parameters, (x, x, x), options)[0]


layer.conform = {  # type: ignore[attr-defined]
    "version": torch.__version__,
    "arrays": "torch",
    "level": "layer",
    "dtype": "f64,f32",
    "empty_rows": "zero",  # as in training
}
