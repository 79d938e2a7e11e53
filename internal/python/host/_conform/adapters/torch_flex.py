"""PyTorch flex_attention without torch.compile, with a score_mod and a block mask."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn.attention import flex_attention as flex

# Otherwise each new shape is traced, which takes a second, to run the same unfused code.
flex._FLEX_ATTENTION_DISABLE_COMPILE_DEBUG = True


def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    scale: float | None = None,
    causal: bool = False,
    window: tuple[int, int] = (-1, -1),
    mask: Any = None,
    key_padding: Any = None,
    bias: Any = None,
    softcap: float | None = None,
    return_lse: bool = False,
) -> Any:
    scores_shape = (*q.shape[:3], k.shape[2])
    left, right = window

    def score_mod(score: Any, b: Any, h: Any, i: Any, j: Any) -> Any:
        if softcap is not None:
            score = softcap * torch.tanh(score / softcap)
        return score if bias is None else score + bias.expand(scores_shape)[b, h, i, j]

    def mask_mod(b: Any, h: Any, i: Any, j: Any) -> Any:
        visible = j <= i if causal else j >= 0
        if left >= 0:
            visible = visible & (j >= i - left)
        if right >= 0:
            visible = visible & (j <= i + right)
        if mask is not None:
            visible = visible & mask.expand(scores_shape)[b, h, i, j]
        return visible if key_padding is None else visible & ~key_padding[b, j]

    hides = causal or window != (-1, -1) or mask is not None or key_padding is not None
    out, aux = flex.flex_attention(
        q,
        k,
        v,
        score_mod=score_mod,
        block_mask=flex.create_block_mask(mask_mod, *scores_shape, q.device) if hides else None,
        scale=scale,
        enable_gqa=q.shape[1] != k.shape[1],
        return_aux=flex.AuxRequest(lse=return_lse),
    )
    return (out, aux.lse) if return_lse else out


attention.conform = {  # type: ignore[attr-defined]
    "version": torch.__version__,
    "arrays": "torch",
    "dtype": "f32,f16,bf16",
    "align": "top-left",
    "gradients": False,  # the backward pass needs the tracing that is turned off above
}
