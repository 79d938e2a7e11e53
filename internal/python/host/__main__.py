"""Starts the host. This file alone must parse on any Python 3, to say what is missing."""

import json
import sys


def refuse(reason: str) -> None:
    sys.stdout.write("@@conform " + json.dumps({"error": reason}) + "\n")
    sys.exit(1)


if __name__ == "__main__":
    if sys.version_info < (3, 9):  # noqa: UP036
        refuse(sys.executable + " is older than Python 3.9; choose another with --python")
    try:
        import numpy  # noqa: F401
    except ImportError:
        refuse(
            sys.executable + " cannot import numpy: run `pip install numpy`, "
            "or choose another interpreter with --python"
        )
    from _conform.serve import main

    del sys.path[0]  # the engine's imports must not find our files
    main(json.loads(sys.argv[1]))
