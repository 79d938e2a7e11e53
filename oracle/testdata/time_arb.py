"""Time Arb, at 192 bits on one core, on the job of BenchmarkAttend.

python oracle/testdata/time_arb.py
go test ./oracle -run '^$' -bench BenchmarkAttend -cpu 1
"""

import time
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx

HEADS, LENGTH, SIZE = 3, 300, 64


def attend(q: Any, k: Any, v: Any) -> list[list[float]]:
    scores = arb_mat(q.tolist()) * arb_mat(k.T.tolist()) / arb(SIZE).sqrt()
    weights = [[score.exp() for score in row] for row in scores.tolist()]
    weighted = (arb_mat(weights) * arb_mat(v.tolist())).tolist()
    totals = [sum(row) for row in weights]
    return [[float(x / total) for x in row] for row, total in zip(weighted, totals, strict=True)]


def main() -> None:
    ctx.prec = 192
    shape = (HEADS, 3, LENGTH, SIZE)
    heads = np.random.default_rng(1).standard_normal(shape, dtype=np.float32)
    start = time.process_time()
    for q, k, v in heads:
        attend(q, k, v)
    print(f"Arb: {time.process_time() - start:.2f} s of CPU")


if __name__ == "__main__":
    main()
