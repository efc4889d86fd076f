"""What may happen on the GUI thread alone.

With PySide6, a Qt object that is made or destroyed on another thread can deadlock or crash the program. So
workers only post functions, and leave the collecting of garbage, which may hold Qt objects, to this thread.
"""

import gc
from collections.abc import Callable

from qtpy.QtCore import QCoreApplication, QObject, Qt, QTimer, Signal

_COLLECTING_MS = 100
_BACKSTOP = 1_000_000
"""New objects after which Python still collects by itself, for a script that keeps the event loop waiting."""


class GuiThread(QObject):
    _posted = Signal(object)

    def __init__(self, application: QCoreApplication) -> None:
        super().__init__(application)
        self._posted.connect(self._arrive, Qt.ConnectionType.QueuedConnection)
        self._thresholds = gc.get_threshold()
        self._collecting = QTimer(self, interval=_COLLECTING_MS)
        self._collecting.timeout.connect(self._collect)
        application.aboutToQuit.connect(self._hand_collecting_back)

    def post(self, function: Callable[[], object]) -> None:
        """Has the function called on the GUI thread, from any thread."""
        self._posted.emit(function)

    def take_over_collecting(self) -> None:
        """Python would collect on whichever thread happens to make an object."""
        gc.set_threshold(_BACKSTOP)
        self._collecting.start()

    def _hand_collecting_back(self) -> None:
        self._collecting.stop()
        gc.set_threshold(*self._thresholds)

    def _arrive(self, function: Callable[[], object]) -> None:
        function()

    def _collect(self) -> None:
        due = [count > most > 0 for count, most in zip(gc.get_count(), self._thresholds, strict=True)]
        if gc.isenabled() and due[0]:
            gc.collect(max(generation for generation, is_due in enumerate(due) if is_due))


def gui_thread() -> GuiThread:
    """To be called on it, before starting threads."""
    application = QCoreApplication.instance()
    thread: GuiThread = application.findChild(GuiThread) or GuiThread(application)
    thread.take_over_collecting()
    return thread
