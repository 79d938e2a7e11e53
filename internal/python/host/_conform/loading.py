"""Finds the function that a target names, as Python would on running its file."""

from __future__ import annotations

import ast
import importlib
import importlib.util
import inspect
import operator
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import UsageError

_USUAL_NAMES = ("attention", "layer")


@dataclass
class Target:
    function: Any
    body: Any  # what has the signature: the function itself, or a module's forward
    declared: Any  # its conform attribute
    loader: str  # source that binds the function to `engine`, for a reproducer


def load(config: dict[str, Any]) -> Target:
    if config["adapter"]:
        module = importlib.import_module(f".adapters.{config['adapter']}", __package__)
        name = _usual_name(module, config["adapter"])
        loader = f"engine = {name}"
    else:
        path = Path(config["file"])
        module, loader = _import_file(path.resolve())
        name = config["function"] or _usual_name(module, str(path))
        loader += f"\nengine = operator.attrgetter({name!r})(module)"
    function = _find(module, name)
    if inspect.isclass(function):
        function = _instantiate(function)
        loader += "()"
    if not callable(function):
        raise UsageError(f"{name} is a {type(function).__name__}, not a function")
    body = getattr(function, "forward", function)
    if body is not function and hasattr(function, "eval"):
        function.eval()  # or a module's own dropout layers would act on every case
        loader += "\nengine.eval()"
    return Target(
        function, body, getattr(function, "conform", getattr(body, "conform", {})), loader
    )


def _import_file(path: Path) -> tuple[ModuleType, str]:
    tree = ast.parse(path.read_bytes(), str(path))
    root = path.parent.parent
    while (root / "__init__.py").exists() and root != root.parent:
        root = root.parent

    # A file named like an installed module, such as torch.py, must not hide that module.
    shadows = _is_installed(path)
    first = [] if shadows else [str(path.parent)]
    last = [str(path.parent), str(Path.cwd())]
    relative = any(isinstance(node, ast.ImportFrom) and node.level for node in ast.walk(tree))
    if relative:
        first = [str(root)]
    sys.path[:] = first + sys.path + last
    sys.argv[:] = [str(path)]
    loader = f"sys.path[:] = {first!r} + sys.path + {last!r}\n"
    try:
        if relative:
            name = ".".join(path.relative_to(root).with_suffix("").parts)
            return importlib.import_module(name), f"{loader}module = import_module({name!r})"
        name = "conform_engine" if shadows else path.stem
        return _execute(tree, name, path), (
            f"{loader}module = SimpleNamespace(**run_path({str(path)!r}, run_name={name!r}))"
        )
    except SystemExit:
        raise UsageError(
            f"{path.name} exited while it was imported; "
            'put its script under `if __name__ == "__main__":`'
        ) from None


def _is_installed(path: Path) -> bool:
    if path.stem in sys.modules:
        return True
    spec = importlib.util.find_spec(path.stem) if path.stem.isidentifier() else None
    return spec is not None and spec.origin not in (None, str(path))


def _execute(tree: ast.Module, name: str, path: Path) -> ModuleType:
    """Compiles afresh: cached bytecode can miss an edit made within the same second."""
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    exec(compile(tree, str(path), "exec", dont_inherit=True), vars(module))
    return module


def _usual_name(module: ModuleType, file: str) -> str:
    found = [name for name in _USUAL_NAMES if hasattr(module, name)]
    if len(found) != 1:
        raise UsageError(f"name the function, as in {file}:FUNCTION; {_offer(module)}")
    return found[0]


def _find(module: ModuleType, name: str) -> Any:
    try:
        return operator.attrgetter(name)(module)
    except AttributeError:
        raise UsageError(f"the file has no {name!r}; {_offer(module)}") from None


def _offer(module: ModuleType) -> str:
    names = [
        name
        for name, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", None) == module.__name__
    ]
    return "it defines " + (", ".join(names) or "no function")


def _instantiate(cls: Any) -> Any:
    try:
        return cls()
    except TypeError as error:
        raise UsageError(
            f"{cls.__name__} is a class that needs arguments ({error}); "
            "name an instance of it, or a function that builds and calls one"
        ) from None
