"""The protocol loop: one greeting, then one reply for each request."""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import sys
from typing import IO, Any

from . import declaration, frameworks, loading
from .calling import Caller
from .errors import BadOutputError, ModifiedInputError, UsageError, classify, describe


def main(config: dict[str, Any]) -> None:
    requests, replies = _take_standard_streams()

    def send(message: dict[str, Any]) -> None:
        _flush_log()
        replies.write(f"@@conform {json.dumps(message)}\n".encode())
        replies.flush()

    try:
        caller, greeting = _prepare(config)
    except UsageError as error:
        return send({"error": str(error)})
    except Exception as error:
        return send({"error": f"loading it raised {describe(error)}"})
    send(greeting)
    for line in requests:
        request = json.loads(line)
        send({"id": request["id"], **_answer(caller, request)})
    return None


def _take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Keeps the protocol's pipes private: the engine reads nothing, and prints to the log."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable()
    return requests, replies


def _flush_log() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # the engine may have closed or replaced it
            stream.flush()


def _prepare(config: dict[str, Any]) -> tuple[Caller, dict[str, Any]]:
    target = loading.load(config)
    imported = frameworks.imported()
    greeting, arrays, device = declaration.read(target, config)
    framework = frameworks.named(arrays or "numpy")
    caller = Caller(target.function, framework, device)
    declaration.add_abilities(greeting, framework)
    greeting["detail"].update(arrays=arrays, device=device, imported=imported, loader=target.loader)
    return caller, {"protocol": 1, **greeting}


def _answer(caller: Caller, request: dict[str, Any]) -> dict[str, Any]:
    try:
        caller.serve(request)
    except NotImplementedError as error:
        return {"declined": str(error) or "NotImplementedError"}
    except BadOutputError as error:
        return {"bad_output": str(error)}
    except ModifiedInputError as error:
        return {"modified": str(error)}
    except Exception as error:
        return classify(error, bool(request["options"]["strides"]))
    except BaseException as error:
        print(describe(error), file=sys.stderr)
        _flush_log()
        os._exit(1)  # a plain exit would wait for the engine's threads
    return {}
