"""The errors that the host explains itself, and how it describes the engine's."""

from __future__ import annotations

import importlib
import sys
import traceback
from pathlib import Path

_PLUMBING = (str(Path(__file__).parent), importlib.__file__, "<frozen")
_FRAMES_SHOWN = 4
_PACKAGES = {"jaxlib": "jax", "flash_attn": "flash-attn"}


class UsageError(Exception):
    """The engine cannot be served as it was given."""


class BadOutputError(Exception):
    """The engine returned something other than what the case calls for."""


class ModifiedInputError(Exception):
    """The engine wrote to the named input."""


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
