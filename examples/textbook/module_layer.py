"""A self-attention nn.Module as it is usually written, and with its mask fixed.

    conform run module_layer.py:usual   # fails: a left-padded causal row reads the future
    conform run module_layer.py:fixed   # conforms, gradients and dropout included

The usual form gives hidden scores the dtype's minimum. When every key of a row is
hidden they are all equal, so the softmax averages all values, later ones included.
"""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import nn


class SelfAttention(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Any, causal: bool = False, key_padding: Any = None) -> Any:
        batch, length, width = x.shape
        q, k, v = self.qkv(x).view(batch, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        hidden = torch.full((length, length), causal, device=x.device).triu(1)
        if key_padding is not None:
            hidden = hidden | key_padding[:, None, None, :]
        scores = q @ k.transpose(-2, -1) / math.sqrt(q.shape[-1])
        heads = self.dropout(self.softmax(scores, hidden)) @ v
        return self.out(heads.transpose(1, 2).reshape(batch, length, width))

    def softmax(self, scores: Any, hidden: Any) -> Any:
        return scores.masked_fill(hidden, torch.finfo(scores.dtype).min).softmax(-1)


class FixedSelfAttention(SelfAttention):
    def softmax(self, scores: Any, hidden: Any) -> Any:
        return super().softmax(scores, hidden).masked_fill(hidden, 0)


def as_engine(module_class: type[SelfAttention]) -> Any:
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
        with torch.device("meta"):  # its own weights are never used
            module = module_class(x.shape[-1], heads, dropout).train(training)
        # Unlike copying the weights in, functional_call lets their gradients be checked.
        weights = {"qkv.weight": w_qkv, "out.weight": w_out}
        return torch.func.functional_call(module, weights, (x, causal, key_padding))

    layer.conform = {"level": "layer", "arrays": "torch"}  # type: ignore[attr-defined]
    return layer


usual = as_engine(SelfAttention)
fixed = as_engine(FixedSelfAttention)
