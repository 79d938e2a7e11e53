from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from ..errors import BackwardError, UntraceableError
from . import Framework
from .numpy import FRAMEWORK as NUMPY


def _compile_quickly() -> None:
    """Most cases are tiny and run once, so on the CPU compiling is nearly all the time."""
    if "XLA_FLAGS" not in os.environ and jax.__version_info__[:2] == (0, 10):
        # XLA aborts on a flag that it does not know, hence the version.
        os.environ["XLA_FLAGS"] = "--xla_cpu_use_fusion_emitters=false"
    if jax.default_backend() == "cpu":
        jax.config.update("jax_disable_most_optimizations", True)


def _bound_compiled_code() -> None:
    """Each cached kernel holds memory maps, and XLA fails at Linux's limit of 65,530."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 30_000:
        jax.clear_caches()


class Jax(Framework):
    has_strides = False
    has_autograd = True
    is_mutable = False
    compiles_each_shape = True
    device = None
    calls = 0

    def __init__(self) -> None:
        self.engine_wants_x64 = jax.config.jax_enable_x64
        if not os.environ.get("JAX_DISABLE_MOST_OPTIMIZATIONS"):
            _compile_quickly()

    def use_device(self, device: str) -> None:
        platform, _, index = device.partition(":")
        self.device = jax.devices(platform)[int(index or 0)]

    def begin(self, dtype: str) -> None:
        self.calls += 1
        if self.calls % 32 == 0:
            _bound_compiled_code()
        # Left on, it would change how the engine's narrower types are promoted.
        jax.config.update("jax_enable_x64", self.engine_wants_x64 or dtype == "float64")

    def from_raw(self, raw: Any, dtype: str) -> Any:
        return jax.device_put(NUMPY.from_raw(raw, dtype), self.device)

    def to_raw(self, array: Any) -> Any:
        return NUMPY.to_raw(array)

    def differentiate(
        self, function: Callable[..., dict[str, Any]], inputs: list[Any], d_out: Any
    ) -> tuple[dict[str, Any], list[Any]]:
        def split(*leaves: Any) -> tuple[Any, dict[str, Any]]:
            outputs = function(*leaves)
            return outputs["out"], outputs

        try:
            _, pull_back, outputs = jax.vjp(split, *inputs, has_aux=True)
        except AttributeError as error:
            if isinstance(getattr(error, "obj", None), jax.core.Tracer) or "trace" in str(error):
                raise UntraceableError from error  # a tracer lacks some methods of an array
            raise
        try:
            gradients = list(pull_back(d_out))
        except NotImplementedError:
            raise
        except Exception as error:
            if "Reverse-mode differentiation does not work" in str(error):
                raise UntraceableError from error
            raise BackwardError from error
        if not any(self.to_raw(g).any() for g in gradients) and _ignores(pull_back, d_out):
            raise NotImplementedError("the output has no gradient")
        return outputs, gradients


def _ignores(function: Callable[[Any], Any], argument: Any) -> bool:
    """Tells stop_gradient from gradients that merely come out as zero."""
    program = jax.make_jaxpr(function)(argument).jaxpr
    used = program.outvars + [variable for step in program.eqns for variable in step.invars]
    return not any(variable is program.invars[0] for variable in used)


FRAMEWORK = Jax()
