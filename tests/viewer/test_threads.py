"""With PySide6, a Qt object that begins or ends on a worker thread can freeze the window for good."""

import gc
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from qtpy.QtCore import QObject

from napari_waveseg.slides.slide import Slide
from napari_waveseg.viewer.gui_thread import gui_thread


def abandon_qt_object():
    """The list will name the thread that destroys it."""
    threads, garbage = [], QObject()
    garbage.cycle = garbage
    weakref.finalize(garbage, lambda: threads.append(threading.current_thread()))
    return threads


@pytest.fixture
def pythons_own_collecting(qapp):
    gui_thread()._hand_collecting_back()


@pytest.mark.parametrize("start", ["panel", "reader"])
def test_garbage_is_collected_on_the_gui_thread(pythons_own_collecting, start, viewer, slide, request, qtbot):
    if start == "panel":
        request.getfixturevalue("user")
    else:
        viewer.open(slide, plugin="napari-waveseg")
    gc.collect()
    threads = abandon_qt_object()
    with ThreadPoolExecutor(1) as pool:
        made = pool.submit(lambda: [[] for _ in range(50_000)])
    qtbot.waitUntil(lambda: bool(threads and viewer.window.dock_widgets), timeout=60_000)
    assert made.result() and threads == [threading.main_thread()]


def test_a_late_tile_is_drawn_and_its_thread_makes_no_qt_object(user, slide, monkeypatch):
    for_display, made_by_workers = Slide.for_display, []

    def slowly(*arguments):
        time.sleep(0.2)
        return for_display(*arguments)

    def watch(frame, event, argument):
        if frame.f_code.co_name == "__init__" and isinstance(frame.f_locals.get("self"), QObject):
            made_by_workers.append(type(frame.f_locals["self"]))

    monkeypatch.setattr(Slide, "for_display", slowly)
    monkeypatch.setattr(threading, "_profile_hook", watch)
    user.open(slide)
    assert (np.ptp(user.screenshot(), axis=2) > 30).mean() > 0.02
    assert not made_by_workers
