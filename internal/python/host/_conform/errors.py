"""The errors that the host explains itself, and how it describes the engine's."""

from __future__ import annotations

import importlib
import sys
import traceback
from pathlib import Path

_PLUMBING = (str(Path(__file__).parent), importlib.__file__, "<frozen")
_DEFECTS = (NameError, AttributeError, ImportError, SyntaxError, RecursionError)
_FRAMES_SHOWN = 4
_PACKAGES = {"jaxlib": "jax", "flash_attn": "flash-attn"}


class UsageError(Exception):
    """The engine cannot be served as it was given."""


class BadOutputError(Exception):
    """The engine returned something other than what the case calls for."""


class ModifiedInputError(Exception):
    """The engine wrote to the named input."""


class BackwardError(Exception):
    """The backward pass raised its cause, after the forward pass had answered."""


class UntraceableError(Exception):
    """The function raised its cause while autograd traced it, so it has no gradient."""


def classify(error: Exception, strided: bool) -> dict[str, str]:
    """Gives the reply for an error: a defect, if no function would refuse a case that way."""
    wrapped = isinstance(error, (BackwardError, UntraceableError))
    text = describe(error.__cause__ if wrapped and error.__cause__ else error)
    if isinstance(error, BackwardError) and not strided:  # it may ask for contiguous inputs
        remedy = 'if it has none, declare "gradients": False'
        return {"defect": f"the backward pass raised {text}\n({remedy})"}
    return {"defect" if isinstance(error, _DEFECTS) else "error": text}


def describe(error: BaseException) -> str:
    """Gives the exception first, then the innermost frames of the engine's own code."""
    lines = traceback.format_exception_only(type(error), error)
    if isinstance(error, ModuleNotFoundError) and error.name:
        module = error.name.partition(".")[0]
        lines.append(
            f"Install it for {sys.executable} (`pip install {_PACKAGES.get(module, module)}`), "
            "or choose another interpreter with --python.\n"
        )
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(_PLUMBING)
    ]
    return "".join(lines + traceback.format_list(frames[-_FRAMES_SHOWN:])).rstrip()
