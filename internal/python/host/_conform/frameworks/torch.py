from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..errors import BackwardError
from . import Framework

# How autograd says that an operator has no backward pass.
_NO_DERIVATIVE = re.compile("derivative for .* is not implemented|no autograd formula")


def _backward(out: Any, leaves: list[Any], d_out: Any) -> Any:
    try:
        return torch.autograd.grad(out, leaves, d_out, allow_unused=True)
    except NotImplementedError:
        raise
    except Exception as error:
        if _NO_DERIVATIVE.search(str(error)):
            raise NotImplementedError(str(error)) from None
        raise BackwardError from error


class Torch(Framework):
    has_autograd = True
    device = "cpu"

    def use_device(self, device: str) -> None:
        torch.empty(1, device=device)
        self.device = device

    def from_raw(self, raw: Any, dtype: str) -> Any:
        if dtype == "bfloat16":
            return torch.from_numpy(raw.view(np.int16)).view(torch.bfloat16).to(self.device)
        return torch.from_numpy(raw).to(self.device)

    def to_raw(self, array: Any) -> Any:
        array = array.detach().cpu()
        if array.dtype == torch.bfloat16:
            return array.view(torch.int16).numpy().view(np.uint16)
        return array.numpy(force=True)

    def seed(self, seed: int) -> None:
        torch.manual_seed(seed)

    def differentiate(
        self, function: Callable[..., dict[str, Any]], inputs: list[Any], d_out: Any
    ) -> tuple[dict[str, Any], list[Any]]:
        leaves = [tensor.detach().requires_grad_() for tensor in inputs]
        with torch.enable_grad():
            outputs = function(*leaves)
        found = [None] * len(leaves)
        if getattr(outputs["out"], "requires_grad", False):
            found = _backward(outputs["out"], leaves, d_out)
        if all(gradient is None for gradient in found):
            raise NotImplementedError("the output has no gradient")
        # One that is missing counts as zero, which fails wherever it matters.
        return outputs, [torch.zeros_like(x) if g is None else g for x, g in zip(leaves, found)]


FRAMEWORK = Torch()
