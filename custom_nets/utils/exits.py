"""How a command ends when it cannot go on."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from custom_nets.utils.conventions import user_error
from custom_nets.utils.memory_limits import memory_errors


@contextmanager
def one_line_exits() -> Iterator[None]:
    """Ends the process with one line, and no traceback, for Ctrl-C and for whatever the user can put right."""
    try:
        with memory_errors("lithoseg"):
            yield
    except KeyboardInterrupt as interruption:
        print(str(interruption) or "Interrupted. Finished results are kept.", file=sys.stderr)
        raise SystemExit(130) from None
    except Exception as error:
        if (mistake := user_error(error)) is None:
            raise
        raise SystemExit(str(mistake)) from None
