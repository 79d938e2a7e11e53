"""Works out the greeting from a function's signature and its conform attribute."""

from __future__ import annotations

import inspect
from inspect import Parameter
from typing import Any

from . import attribute
from .errors import UsageError
from .frameworks import Framework
from .loading import Target

# A default that turns one of these on has to be overridden in the cases without it.
_SWITCHES = ("causal", "dropout", "training", "return_lse")
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def read(target: Target, config: dict[str, Any]) -> tuple[dict[str, Any], str, str]:
    """Returns the greeting, and the kind of arrays and the device if either was given."""
    greeting = attribute.normalize(target.declared, config["keys"], config["features"])
    greeting.update({key: value for key, value in config["flags"].items() if value})
    greeting.setdefault("name", config["name"])
    arrays, device = greeting.pop("arrays", ""), greeting.pop("device", "")
    if hasattr(target.function, "_torchdynamo_orig_callable"):
        greeting.setdefault("few_shapes", True)

    operands, options, open_ended = _parameters(target.body)
    level = greeting.setdefault("level", "layer" if "w_qkv" in operands else "attention")
    known: dict[str, str] = config["keywords"][level]  # the feature behind each keyword
    wanted = greeting["features"] + greeting["probe"]
    names = [name for name in known if name in options]
    for name in known:
        if open_ended and name not in names and _implied(name, known[name], wanted):
            names.append(name)
    _check_keywords(greeting, known, names, options)

    greeting["features"] += [
        known[name] for name in names if known[name] and known[name] not in wanted
    ]
    greeting["notes"] = _notes(known, options, open_ended and not wanted)
    greeting["detail"] = {
        "keywords": names,
        "always": [name for name in names if name in options and _always_passed(options[name])],
    }
    return greeting, arrays, device


def add_abilities(greeting: dict[str, Any], framework: Framework) -> None:
    """Has the suite probe what comes with the arrays, and needs no code in the engine."""
    abilities = ["strided"] if framework.has_strides else []
    if framework.has_autograd or "d_out" in greeting["detail"]["keywords"]:
        abilities.append("gradients")
        if "bias" in greeting["features"]:
            abilities.append("bias_gradient")
    elif "gradients" in greeting["features"]:
        raise UsageError("gradients need torch or jax arrays, or the keyword 'd_out'")
    settled = greeting["features"] + greeting["probe"]
    greeting["probe"] += [ability for ability in abilities if ability not in settled]
    if framework.compiles_each_shape:
        greeting.setdefault("few_shapes", True)


def _parameters(body: Any) -> tuple[list[str], dict[str, Parameter], bool]:
    """Splits a signature into its three operands, its options, and whether it has **kwargs."""
    try:
        signature = inspect.signature(body)
    except ValueError:  # built-in functions have none
        return [], {}, True
    try:
        operands = list(signature.bind_partial(None, None, None).arguments)
    except TypeError:
        raise UsageError(
            f"the function takes {signature}, and must take (q, k, v) by position, "
            "or (x, w_qkv, w_out) as a layer"
        ) from None
    parameters = signature.parameters.values()
    options = {p.name: p for p in parameters if p.name not in operands and p.kind not in _VARIADIC}
    return operands, options, any(p.kind is Parameter.VAR_KEYWORD for p in parameters)


def _implied(name: str, feature: str, declared: list[str]) -> bool:
    """Whether **kwargs is to receive a keyword. Gradients come from autograd unless named."""
    if name in ("heads", "kv_heads"):
        return True
    return name != "d_out" and (feature or {"training": "dropout"}.get(name)) in declared


def _always_passed(option: Parameter) -> bool:
    if option.default is Parameter.empty:
        return True
    return (
        option.name in _SWITCHES and isinstance(option.default, (int, float)) and option.default > 0
    )


def _check_keywords(
    greeting: dict[str, Any], known: dict[str, str], names: list[str], options: dict[str, Parameter]
) -> None:
    for name, option in options.items():
        if name not in known and option.default is Parameter.empty:
            raise UsageError(
                f"the function needs {name!r}, which the suite does not pass; "
                f"give it a default, or use one of: {', '.join(known)}"
            )
    for name, feature in known.items():
        if feature in greeting["features"] and name not in names and name != "d_out":
            raise UsageError(f"the function declares {feature}, and has no keyword {name!r}")

    packed = greeting["level"] == "layer" or greeting.get("layout") == "bld"
    if packed and "heads" not in names:
        raise UsageError("a layer, or a function in the bld layout, must take the keyword 'heads'")
    if not packed and "heads" in options and _always_passed(options["heads"]):
        raise UsageError("the function needs 'heads': pass --layout bld, or --level layer")
    if greeting.get("layout") == "bld" and "kv_heads" not in names:
        greeting["unsupported"].append("gqa")


def _notes(known: dict[str, str], options: dict[str, Parameter], open_ended: bool) -> list[str]:
    notes = []
    if unknown := [name for name in options if name not in known]:
        notes.append(
            f"not tested, since the suite has no such keyword: {', '.join(unknown)}. "
            f"It passes only {', '.join(known)}"
        )
    if open_ended:
        notes.append(
            "options behind **kwargs are not tested until the function names them, "
            'or declares them as in conform = {"features": ["causal"]}'
        )
    return notes
