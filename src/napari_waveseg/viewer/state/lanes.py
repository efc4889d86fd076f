"""Work that leaves the GUI thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

T = TypeVar("T")
Post = Callable[[Callable[[], object]], None]
"""Has a function called on the GUI thread, from any thread."""


class Lane:
    """One background thread, for which only the latest request counts: older answers are dropped."""

    def __init__(self, post: Post, failed: Callable[[BaseException], None]) -> None:
        self._post, self._failed = post, failed
        self._pool = ThreadPoolExecutor(1, "waveseg")
        self._latest: Future[Any] | None = None

    @property
    def busy(self) -> bool:
        return self._latest is not None

    def submit(
        self,
        work: Callable[[], T],
        done: Callable[[T], object] = lambda answer: None,
        failed: Callable[[BaseException], object] | None = None,
    ) -> None:
        self.drop()
        self._latest = future = self._pool.submit(work)

        def deliver() -> None:
            if self._latest is future:
                self._latest = None
                if error := future.exception():
                    (failed or self._failed)(error)
                else:
                    done(future.result())

        future.add_done_callback(lambda _: self._post(deliver))

    def drop(self) -> None:
        latest, self._latest = self._latest, None
        if latest:
            latest.cancel()

    def drained(self) -> "Future[None]":
        """Done once everything submitted so far has ended."""
        return self._pool.submit(lambda: None)

    def shut_down(self) -> None:
        self.drop()
        self._pool.shutdown(wait=False)


def after_draining(lanes: list[Lane], actions: list[Callable[[], None]]) -> None:
    """For closing files, which must wait for the threads that may still be reading them."""
    markers = [lane.drained() for lane in lanes]

    def wait_and_act() -> None:
        wait(markers)
        for action in actions:
            action()

    threading.Thread(target=wait_and_act, name="waveseg-close").start()
