"""Multi-head attention over packed [T,D] rows in pure Python, and the lines that gate it.

conform run packed_heads.py:attention
"""

from __future__ import annotations

import math
from typing import Any

Matrix = list[list[float]]


def multi_head(q: Matrix, k: Matrix, v: Matrix, heads: int, causal: bool = False) -> Matrix:
    """q, k and v are already projected. Each head is a contiguous run of the D columns."""
    size, rest = divmod(len(q[0]), heads)
    if rest:
        raise ValueError(f"{heads} heads do not divide the width {len(q[0])}")
    out: Matrix = [[] for _ in q]
    for head in range(heads):
        columns = range(head * size, (head + 1) * size)
        for i, query in enumerate(q):
            keys = k[: i + 1] if causal else k
            scores = [sum(query[c] * key[c] for c in columns) / math.sqrt(size) for key in keys]
            top = max(scores)
            weights = [math.exp(score - top) for score in scores]
            total = sum(weights)
            out[i] += [sum(w * row[c] for w, row in zip(weights, v)) / total for c in columns]
    return out


def attention(q: Any, k: Any, v: Any, *, heads: int, causal: bool = False) -> list[Matrix]:
    return [
        multi_head(a.tolist(), b.tolist(), c.tolist(), heads, causal) for a, b, c in zip(q, k, v)
    ]


attention.conform = {  # type: ignore[attr-defined]
    "dtype": "f64",
    "layout": "bld",
    "square_only": True,
    "value_size": False,
    "max_length": 40,  # pure Python is slow, and has no tiles to probe
    "max_head_size": 16,
}
