"""Reads a function's conform attribute, in the spellings that flags and people use."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .errors import UsageError

_FEATURE_LISTS = ("features", "probe", "unsupported")
_KEY_ALIASES = {"dtypes": "dtype", "head_size": "head_sizes", "head_dims": "head_sizes"}
_DTYPE_ALIASES = {"double": "f64", "single": "f32", "half": "f16"}


def normalize(declared: Any, keys: list[str], features: list[str]) -> dict[str, Any]:
    """Restates the attribute under the greeting's names, plus arrays and device."""
    if not isinstance(declared, Mapping):
        raise UsageError(f"the conform attribute is a {type(declared).__name__}, not a dict")
    keys = [*keys, "arrays", "device"]
    result: dict[str, Any] = {key: [] for key in _FEATURE_LISTS}
    for written, value in declared.items():
        key = _word(written)
        key = _KEY_ALIASES.get(key, key)
        if key not in keys and key not in features:
            raise UsageError(_unknown(written, key, keys + features))
        if value is None:
            continue
        try:
            if key in features and (key not in keys or isinstance(value, bool)):
                result["features" if _boolean(value) else "unsupported"].append(key)
            elif key in _FEATURE_LISTS:
                result[key] += _words(value)
            else:
                result[key] = _value(key, value)
        except (TypeError, ValueError) as error:
            raise UsageError(f"conform[{written!r}] cannot be {value!r}: {error}") from None
    return result


def _unknown(written: object, key: str, known: list[str]) -> str:
    near = difflib.get_close_matches(key, known, n=1)
    advice = f"did you mean {near[0]!r}?" if near else "the keys are " + ", ".join(known)
    return f"the conform attribute has an unknown key {written!r}; {advice}"


def _value(key: str, value: Any) -> Any:
    if key == "dtype":
        return [_dtype(item) for item in _items(value)]
    if key == "head_sizes":
        return [int(item) for item in _items(value)]
    if key == "exclusive":
        sets = [_words(item) for item in ([value] if isinstance(value, str) else value)]
        return [_words(value)] if sets and all(len(each) == 1 for each in sets) else sets
    if key == "precision":
        return ",".join(_items(value))
    if key == "align":
        return _word(value).replace("_", "-")
    if key in ("level", "layout", "empty_rows", "arrays"):
        return _word(value)
    if key in ("name", "version", "device"):
        return str(value)
    if key.startswith("max_") or key == "length_multiple":
        return int(value)
    return _boolean(value)


def _boolean(value: Any) -> bool:
    if _word(value) not in ("true", "false", "1", "0"):
        raise ValueError("it must be True or False")
    return _word(value) in ("true", "1")


def _dtype(value: Any) -> str:
    """Takes "f32", "fp32", "float32", numpy.float32 and torch.float32 alike."""
    name = _word(getattr(value, "__name__", value)).rpartition(".")[2]
    return _DTYPE_ALIASES.get(name, re.sub("float|fp", "f", name))


def _items(value: Any) -> list[Any]:
    if isinstance(value, str):
        return value.replace(",", " ").split()
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=str)
    return list(value) if isinstance(value, Iterable) else [value]


def _words(value: Any) -> list[str]:
    return [_word(item) for item in _items(value)]


def _word(value: object) -> str:
    return str(value).strip().lstrip("-").lower().replace("-", "_")
