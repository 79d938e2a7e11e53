"""Reads a request's input files, and checks and writes the engine's outputs."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import frameworks
from .errors import BadOutputError

DTYPE_NAMES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "bool": "bool",
    "i32": "int32",
}


def read(file: dict[str, Any]) -> Any:
    """Returns a raw array in memory of its own, which the engine may keep."""
    return np.fromfile(file["path"], _storage(file)).reshape(file["shape"])


def same_bits(a: Any, b: Any) -> bool:
    return bool(a.shape == b.shape and a.tobytes() == b.tobytes())


def check(name: str, value: Any, file: dict[str, Any]) -> None:
    if not isinstance(value, list) and frameworks.owning(value) is None:
        raise BadOutputError(f"{name} is {_sketch(value)}, and must be one array")
    shape = list(_from_lists(name, value).shape if isinstance(value, list) else value.shape)
    if shape != file["shape"]:
        raise BadOutputError(f"{name} has shape {shape}, and must have {file['shape']}")
    if isinstance(value, list):
        return
    got, want = frameworks.dtype_name(value), DTYPE_NAMES[file["dtype"]]
    if got != want and (name, got) != ("lse", "float64"):
        hint = " (a numpy scalar, such as np.sqrt(d), widens an array)" if got == "float64" else ""
        raise BadOutputError(
            f"{name} is {got}, and must be {want}{hint}; "
            f"convert it before returning, with .astype or .to"
        )


def write(name: str, value: Any, file: dict[str, Any]) -> None:
    check(name, value, file)
    framework = frameworks.owning(value)
    if framework is None:  # Python's floats have no type to get wrong, so they are rounded
        framework = frameworks.named("numpy")
        empty = framework.from_raw(np.empty(0, _storage(file)), DTYPE_NAMES[file["dtype"]])
        value = _from_lists(name, value).astype(empty.dtype)
    np.ascontiguousarray(framework.to_raw(value), _storage(file)).tofile(file["path"])


def _storage(file: dict[str, Any]) -> str:
    return "uint16" if file["dtype"] == "bf16" else DTYPE_NAMES[file["dtype"]]


def _from_lists(name: str, value: list[Any]) -> Any:
    try:
        return np.array(value, np.float64)
    except (TypeError, ValueError) as error:
        raise BadOutputError(f"{name} is a list that makes no array: {error}") from None


def _sketch(value: object) -> str:
    if isinstance(value, tuple):
        return f"a tuple of {len(value)}"
    return "None" if value is None else f"a {type(value).__name__}"
