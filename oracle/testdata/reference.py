"""Attention in mpmath, straight from the formula, to check the oracle against.

Reads a JSON list of problems on stdin, and writes each one's out and lse as text.
"""

import json
import sys
from typing import Any

import numpy as np
from mpmath import mp, mpf

mp.prec = 6000  # scores reach 2**3100, and results go down to 2**-1074

Problem = dict[str, Any]


def tensor(stored: dict[str, Any]) -> Any:
    values = [mpf(float(text)) for text in stored["values"]]
    return np.array(values, dtype=object).reshape(stored["shape"])


def is_visible(p: Problem, b: int, h: int, i: int, j: int) -> bool:
    length = p["kv_len"][b] if "kv_len" in p else p["k"].shape[2]
    offset = length - p["q"].shape[2] if p.get("align") == "bottom-right" else 0
    behind = i + (p["q_offset"][b] if "q_offset" in p else offset) - j
    left, right = p.get("window", (-1, -1))
    return bool(
        j < length
        and (behind >= 0 or not p.get("causal"))
        and (left < 0 or behind <= left)
        and (right < 0 or -behind <= right)
        and ("mask" not in p or p["mask"][b, h, i, j])
        and ("key_padding" not in p or not p["key_padding"][b, j])
        and p["bias"][b, h, i, j] != -mp.inf
    )


def attend(p: Problem) -> tuple[Any, Any]:
    q, group = p["q"], p["q"].shape[1] // p["k"].shape[1]
    shape = (*q.shape[:3], p["k"].shape[2])
    p.setdefault("bias", np.zeros((1, 1, 1, 1), dtype=object))
    for name in {"bias", "mask"} & p.keys():
        p[name] = np.broadcast_to(p[name], shape)
    scale = mpf(p["scale"]) if "scale" in p else 1 / mp.sqrt(q.shape[3])
    out = np.zeros((*shape[:3], p["v"].shape[3]), dtype=object)
    lse = np.zeros(shape[:3], dtype=object)
    for b, h, i in np.ndindex(shape[:3]):
        scores = {"sink": p["sinks"][h]} if "sinks" in p else {}
        keys: list[Any] = [j for j in range(shape[3]) if is_visible(p, b, h, i, j)]
        for j in keys:
            x = scale * q[b, h, i].dot(p["k"][b, h // group, j])
            if "softcap" in p:
                x = p["softcap"] * mp.tanh(x / p["softcap"])
            scores[j] = x + p["bias"][b, h, i, j]
        top = max(scores.values(), default=0)
        weights = {j: mp.exp(max(s - top, -1e5)) for j, s in scores.items()}
        total = mp.fsum(weights.values())
        lse[b, h, i] = top + mp.log(total)
        for j in keys:
            share = weights[j] / total
            if "keep" in p:
                share *= p["keep"][b, h, i, j] / (1 - mpf(p["dropout"]))
            out[b, h, i] += p["v"][b, h // group, j] * share
    return out, lse


def layer(p: Problem) -> Any:
    batch, tokens, _ = p["x"].shape
    qkv = p["x"].dot(p["w_qkv"].T).reshape(batch, tokens, 3, p["heads"], -1)
    p["q"], p["k"], p["v"] = qkv.transpose(2, 0, 3, 1, 4)
    merged = attend(p)[0].transpose(0, 2, 1, 3).reshape(p["x"].shape)
    return merged.dot(p["w_out"].T)


def solve(stored: dict[str, Any]) -> dict[str, list[str]]:
    p = stored["options"] | {n: tensor(t) for n, t in stored["tensors"].items()}
    names = ["out", "lse"]
    outputs = dict(zip(names, [layer(p)] if "x" in p else attend(p), strict=False))
    return {n: [mp.nstr(mpf(x), 30) for x in t.flat] for n, t in outputs.items()}


if __name__ == "__main__":
    json.dump([solve(stored) for stored in json.load(sys.stdin)], sys.stdout)
