"""Times the viewer in a plain napari. Needs a display: xvfb-run -s "-screen 0 2400x1300x24" python ...

Usage: python benchmarks/viewer.py SLIDE
The slide is linked into a scratch folder, so no earlier analysis helps. Each figure is printed beside a
baseline from the same run: napari's own cost of drawing one frame, or of opening the same pyramid.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import napari
import numpy as np
from qtpy.QtCore import QEvent, QEventLoop, QPointF, Qt, QTimer
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QApplication

CANVAS = (1600, 1000)


def timed(action):
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


def until(condition):
    """Runs the event loop, and returns the longest time for which it did not turn, in ms."""
    loop, ticks = QEventLoop(), [time.perf_counter()]

    def tick():
        ticks.append(time.perf_counter())
        if condition():
            loop.quit()

    timer = QTimer(interval=2, timeout=tick)
    timer.start()
    loop.exec()
    timer.stop()
    return 1000 * np.diff(ticks).max()


def pause(seconds):
    end = time.perf_counter() + seconds
    until(lambda: time.perf_counter() > end)


def show(what, milliseconds, target, baseline=None):
    beside = f"{milliseconds / baseline[1]:6.2f}× {baseline[0]} ({baseline[1]:.0f} ms)" if baseline else ""
    print(f"{what:52}{milliseconds:7.0f} ms   target {target:5}   {beside}", flush=True)


def mouse(canvas, kind, x, y):
    left, none = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
    changed = none if kind == QEvent.Type.MouseMove else left
    held = none if kind == QEvent.Type.MouseButtonRelease else left
    event = QMouseEvent(kind, QPointF(x, y), QPointF(x, y), changed, held, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(canvas, event)


def open_slide(viewer, path):
    viewer.add_image(np.zeros((64, 64, 3), np.uint8))  # napari's first layer compiles its shaders
    pause(1)
    viewer.layers.clear()

    def first_picture():
        (layer,) = viewer.open(path, plugin="napari-waveseg")
        viewer.screenshot(flash=False)
        until(lambda: not layer.metadata["waveseg_slide"]().tiles.busy)

    ours = timed(first_picture)
    until(lambda: viewer.window.dock_widgets)
    (panel,) = viewer.window.dock_widgets.values()
    pause(0.5)
    width, height = viewer.window.geometry()[2:]
    viewer.window.resize(width + CANVAS[0] - panel.canvas.width(), height + CANVAS[1] - panel.canvas.height())
    pause(0.5)
    viewer.reset_view()
    until(lambda: not panel.busy)
    frame = ("a frame", statistics.median(timed(panel.canvas.grabFramebuffer) for _ in range(5)))
    print(f"Canvas {panel.canvas.width()} × {panel.canvas.height()}")
    show("Slide opened to first picture, imports included", ours, 1000, frame)
    return panel, frame


def run(panel, frame):
    result, start = panel.desk.result, time.perf_counter()
    panel.slide.segment.click()
    stall = until(lambda: result.pyramid and result.pyramid.maps.version and panel.desk.run.progress.share)
    show("Segment pressed to first colour", 1000 * (time.perf_counter() - start), 2000, frame)
    stall = max(stall, until(lambda: not panel.desk.run.running))
    seconds = time.perf_counter() - start
    show("Longest stall during the run, drawing included", stall, 100, frame)
    show("Longest stall while tracing and listing", until(lambda: not panel.busy), 100, frame)
    print(f"Whole run {seconds:.1f} s; {len(result.regions.all())} regions")


def slide_threshold(panel):
    slider = panel.fusion.sliders[4]
    slider.setSliderDown(True)
    times = [timed(lambda value=value: slider.setValue(value)) for value in range(35, 50)]
    slider.setSliderDown(False)
    return statistics.median(times)


def sliders(panel, frame):
    camera = panel.viewer.scene.camera
    overview, largest = camera.zoom, panel.desk.review.lesions[0].outline.bounds
    worst = 0
    for zoom in (1, 1.4, 4, 5.6, 16, 22, 64, 90):
        panel.camera.fly_to(largest)
        camera.zoom = overview * zoom
        pause(0.3)
        until(lambda: not panel.busy)
        worst = max(worst, slide_threshold(panel))
        release = timed(lambda: until(lambda: not panel.desk.result.previewing))
        until(lambda: not panel.busy)
    show("Slider to pixels, before drawing; worst of 8 zooms", worst, 33, frame)
    show("Slider released to traced outlines", release, 1000, frame)
    panel.viewer.reset_view()


def desk(panel, frame):
    from napari_waveseg.viewer.state.toolbox import TOOLS

    state, canvas = panel.desk, panel.canvas
    state.toolbox.choose(TOOLS[0])
    pause(0.5)
    until(lambda: not panel.busy)
    mouse(canvas, QEvent.Type.MouseButtonPress, 200, 300)
    moves = [
        timed(lambda x=x: mouse(canvas, QEvent.Type.MouseMove, x, 300 + x % 50)) for x in range(200, 900, 7)
    ]
    sheet = panel.marks.grab
    show(
        "Brush move, with painting the stroke",
        max(moves) + statistics.median(timed(sheet) for _ in range(5)),
        16,
        frame,
    )
    show(
        "Mouse release to saved and redrawn edit",
        timed(lambda: mouse(canvas, QEvent.Type.MouseButtonRelease, 900, 300)),
        100,
        frame,
    )
    until(lambda: not panel.busy)
    state.lines.set_line(((0, 0), (state.current.slide.width, state.current.slide.height)))
    show(
        "New profile across the slide",
        statistics.median(timed(lambda: state.lines.set_line(state.lines.line)) for _ in range(9)),
        33,
        frame,
    )
    state.current.corrections.mark_reviewed()
    state.current.scoring.use_corrections()
    state.current.corrections.reopen()
    state.metrics.change_reference(lambda scoring: None)
    until(lambda: state.metrics.score and not panel.busy)
    before = state.metrics.score
    panel.fusion.sliders[4].setSliderDown(True)

    def new_metrics():
        panel.fusion.sliders[4].setValue(70)
        until(lambda: state.metrics.score != before)

    show("Slider to new metrics, drawing included", timed(new_metrics), 250, frame)


def main(slide):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["WAVESEG_HOME"] = scratch
        path = Path(scratch, slide.name)
        path.hardlink_to(slide)
        viewer = napari.Viewer()
        panel, frame = open_slide(viewer, path)
        for part in (run, sliders, desk):
            part(panel, frame)
        viewer.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
