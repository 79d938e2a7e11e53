"""Makes the call that one request describes."""

from __future__ import annotations

import ast
import random
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import frameworks, tensors
from .errors import BadOutputError, ModifiedInputError, UsageError
from .frameworks import Framework
from .strides import strided

_OPERANDS = {"attention": ("q", "k", "v"), "layer": ("x", "w_qkv", "w_out")}
_INPUT_OF = {
    "dq": "q",
    "dk": "k",
    "dv": "v",
    "dbias": "bias",
    "dx": "x",
    "dw_qkv": "w_qkv",
    "dw_out": "w_out",
}


class Caller:
    def __init__(self, function: Any, framework: Framework, device: str) -> None:
        self.function, self.framework = function, framework
        try:
            if device:
                framework.use_device(device)
        except Exception as error:
            raise UsageError(f"cannot use the device {device!r}: {error}") from None
        self._seed(0)

    def serve(self, request: dict[str, Any]) -> None:
        options, files = request["options"], request["inputs"]
        self.framework.begin(tensors.DTYPE_NAMES[request["outputs"]["out"]["dtype"]])
        inputs = {name: self._array(file, options["strides"]) for name, file in files.items()}
        if options["seed"] is not None:
            self._seed(options["seed"])
        outputs = self._compute(request, inputs)
        for name, file in request["outputs"].items():
            if name == "dbias" and outputs.get(name) is None:
                raise NotImplementedError("it returned no dbias")
            tensors.write(name, outputs.get(name), file)
        for name, array in inputs.items() if self.framework.is_mutable else ():
            if not tensors.same_bits(self.framework.to_raw(array), tensors.read(files[name])):
                raise ModifiedInputError(name)

    def _seed(self, seed: int) -> None:
        random.seed(seed)
        np.random.seed(seed)
        for name in frameworks.imported():
            frameworks.named(name).seed(seed)

    def _array(self, file: dict[str, Any], arrangement: str) -> Any:
        def convert(raw: Any) -> Any:
            return self.framework.from_raw(raw, tensors.DTYPE_NAMES[file["dtype"]])

        if not arrangement or file["dtype"] in ("bool", "i32"):
            return convert(tensors.read(file))
        if not self.framework.has_strides:
            raise NotImplementedError("these arrays have no strides")
        return strided(tensors.read(file), arrangement, convert)

    def _compute(self, request: dict[str, Any], inputs: dict[str, Any]) -> dict[str, Any]:
        options = request["options"]
        keywords = {name: ast.literal_eval(text) for name, text in options["keywords"].items()}

        def call(arrays: dict[str, Any]) -> dict[str, Any]:
            operands = [arrays.pop(name) for name in _OPERANDS[request["op"]]]
            result = self.function(*operands, **arrays, **keywords)
            outputs = _by_name(result, request["outputs"], "d_out" in arrays)
            tensors.check("out", outputs.get("out"), request["outputs"]["out"])
            return outputs

        if not options["autograd"]:
            return call(dict(inputs))
        fixed = {name: array for name, array in inputs.items() if name != "d_out"}
        wanted = [name for name in request["outputs"] if name in _INPUT_OF]
        varied = [_INPUT_OF[name] for name in wanted]
        outputs, gradients = self.framework.differentiate(
            lambda *leaves: call({**fixed, **dict(zip(varied, leaves))}),
            [inputs[name] for name in varied],
            inputs["d_out"],
        )
        return {**outputs, **dict(zip(wanted, gradients))}


def _by_name(result: Any, wanted: Mapping[str, Any], with_d_out: bool) -> dict[str, Any]:
    if with_d_out:
        if not isinstance(result, Mapping):
            raise BadOutputError(f"with d_out the function must return a dict of {list(wanted)}")
        return dict(result)
    if "lse" not in wanted:
        return {"out": result}
    if not isinstance(result, tuple) or len(result) != 2:
        raise BadOutputError("with return_lse=True the function must return (out, lse)")
    return {"out": result[0], "lse": result[1]}
