"""The kinds of arrays that an engine can take.

They are made from, and turned into, raw numpy arrays: those hold bfloat16 as uint16,
so that only an engine that takes numpy arrays needs ml_dtypes.
"""

from __future__ import annotations

import importlib
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from ..errors import UsageError

_BY_PACKAGE = {"numpy": "numpy", "torch": "torch", "jax": "jax", "jaxlib": "jax", "mlx": "mlx"}


class Framework(ABC):
    has_strides = True
    has_autograd = False
    is_mutable = True
    compiles_each_shape = False

    @abstractmethod
    def use_device(self, device: str) -> None:
        """Puts later arrays on the device, or raises if there is none such."""

    @abstractmethod
    def from_raw(self, raw: Any, dtype: str) -> Any:
        """Makes an array, which may share raw's memory. dtype is a name such as "float32"."""

    @abstractmethod
    def to_raw(self, array: Any) -> Any:
        """Undoes from_raw."""

    def begin(self, dtype: str) -> None:  # noqa: B027
        """Prepares for a call in dtype."""

    def seed(self, seed: int) -> None:  # noqa: B027
        """Seeds the framework's global generator, if it has one."""

    def differentiate(
        self, function: Callable[..., dict[str, Any]], inputs: list[Any], d_out: Any
    ) -> tuple[dict[str, Any], list[Any]]:
        """Returns function(*inputs), and for each input the gradient of its "out"."""
        raise NotImplementedError("these arrays have no autograd")


def named(name: str) -> Framework:
    if name not in _BY_PACKAGE.values():
        raise UsageError(f"arrays is {name!r}, and must be numpy, torch, jax or mlx")
    framework: Framework = importlib.import_module(f".{name}", __name__).FRAMEWORK
    return framework


def owning(array: object) -> Framework | None:
    """Finds an array's framework, which for an output need not be that of the inputs."""
    for cls in type(array).__mro__:
        package = cls.__module__.partition(".")[0]
        if package in _BY_PACKAGE and hasattr(array, "dtype"):
            return named(_BY_PACKAGE[package])
    return None


def imported() -> list[str]:
    return [name for name in ("torch", "jax", "mlx") if name in sys.modules]


def dtype_name(array: Any) -> str:
    return str(array.dtype).rpartition(".")[2]
