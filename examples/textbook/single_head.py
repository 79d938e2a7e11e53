"""One head of masked attention in pure Python, and the few lines that gate it.

conform run single_head.py:attention
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

Matrix = list[list[float]]


def single_head(q: Matrix, k: Matrix, v: Matrix, mask: list[list[bool]] | None = None) -> Matrix:
    """q is [n,d], k is [m,d], v is [m,dv] and mask is [n,m], where True is visible."""
    if not all(math.isfinite(x) for row in q + k + v for x in row):
        raise ValueError("q, k and v must be finite")
    out = []
    for i, query in enumerate(q):
        seen = [j for j in range(len(k)) if mask is None or mask[i][j]]
        if not seen:
            raise ValueError(f"row {i} sees no key")
        scores = [sum(a * b for a, b in zip(query, k[j])) / math.sqrt(len(query)) for j in seen]
        top = max(scores)
        weights = [math.exp(score - top) for score in scores]
        total = sum(weights)
        columns = zip(*(v[j] for j in seen))
        out.append([sum(w * x for w, x in zip(weights, column)) / total for column in columns])
    return out


def attention(q: Any, k: Any, v: Any, *, mask: Any = None) -> list[list[Matrix]]:
    visible = np.broadcast_to(True if mask is None else mask, (*q.shape[:3], k.shape[2]))
    return [
        [single_head(*head) for head in zip(*batch)]
        for batch in zip(q.tolist(), k.tolist(), v.tolist(), visible.tolist())
    ]


attention.conform = {  # type: ignore[attr-defined]
    "dtype": "f64",
    "empty_rows": "error",
    "gqa": False,
    "max_length": 40,  # pure Python is slow, and has no tiles to probe
    "max_head_size": 16,
}
