"""Threads that help with one call, and end with it, so that a later fork inherits none."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any


@contextmanager
def helpers(count: int) -> Iterator[Callable[..., Future[Any]]]:
    """Gives the function that hands them a task. `ThreadPoolExecutor` refuses all once the main thread has ended."""
    tasks: SimpleQueue[Any] = SimpleQueue()

    def serve() -> None:
        while (task := tasks.get()) is not None:
            _settle(*task)
            del task  # it may hold a tile

    def submit(work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        tasks.put((future := Future[Any](), work, arguments))
        return future

    # As daemons, so that a Ctrl-C amid the clean-up below cannot keep Python from exiting.
    threads = [threading.Thread(target=serve, daemon=True) for _ in range(count)]
    try:
        for thread in threads:
            thread.start()
        yield submit
    finally:
        for _ in threads:
            tasks.put(None)
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()


def _settle(future: Future[Any], work: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    try:
        future.set_result(work(*arguments))
    except BaseException as error:
        future.set_exception(error)


def hold_during_forks(lock: Any) -> None:
    """Or a child could wait for ever for a thread that it does not have."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
