"""Holding Ctrl-C and SIGTERM until the run has reached a point where it can save."""

import signal
import threading
from types import FrameType
from typing import Any, Self

HELD = signal.SIGINT, signal.SIGTERM


class HeldSignals:
    """The first signal is noted in `received`. A second one acts at once, as it would have without us."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._previous = {number: signal.getsignal(number) or signal.SIG_DFL for number in HELD}
            for number in HELD:
                signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _note(self, number: int, _frame: FrameType | None) -> None:
        self.received = number
        signal.signal(signal.SIGINT, self._first_interrupt_handler())
        # A hold around this one gets the next SIGTERM, which a worker is sent as it saves after Ctrl-C.
        signal.signal(signal.SIGTERM, self._previous[signal.SIGTERM])

    def _first_interrupt_handler(self) -> Any:
        """From before this hold and any around it, such as that of several seeds."""
        outer = getattr(previous := self._previous[signal.SIGINT], "__self__", None)
        return outer._first_interrupt_handler() if isinstance(outer, HeldSignals) else previous
