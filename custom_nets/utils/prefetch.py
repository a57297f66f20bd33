"""Overlaps the making of items with their use."""

from __future__ import annotations

import sys
from collections.abc import Generator, Iterable
from queue import SimpleQueue
from threading import Event, Semaphore, Thread, current_thread
from typing import Any, TypeVar

T = TypeVar("T")

_END = object()


def prefetched(iterable: Iterable[T], depth: int = 2) -> Generator[T, None, None]:
    """The items of `iterable`, made in a thread that is at most `depth` items ahead, counting the one in the making.

    The thread starts when the first item is asked for. What it raises is raised in that item's place. Closing or
    dropping the result waits for the item in the making, and closes `iterable` if it is a generator.
    """
    made: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
    room, stopped = Semaphore(depth), Event()

    def make() -> None:
        try:
            items = iter(iterable)
            try:
                while room.acquire() and not stopped.is_set():
                    made.put((next(items), None))
            finally:
                if isinstance(items, Generator):
                    items.close()
        except StopIteration:
            made.put((_END, None))
        except BaseException as error:
            made.put((_END, error))

    thread = Thread(target=make, name="prefetch", daemon=True)
    thread.start()
    try:
        while (entry := made.get())[0] is not _END:
            room.release()
            yield entry[0]
        if entry[1] is not None:
            raise entry[1]
    finally:
        entry = _END, None  # An error's traceback holds this frame. A cycle would keep a GPU's memory from a retry.
        stopped.set()
        room.release()
        # The collector may run in any thread, and at exit a daemon never ends.
        if thread is not current_thread() and not sys.is_finalizing():
            thread.join()
