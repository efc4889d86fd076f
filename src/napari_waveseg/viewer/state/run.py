"""Segmenting in the background."""

import gc
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from psygnal import Signal

from napari_waveseg.analysis.analysis import Analysis
from napari_waveseg.cohort.manifest import Case
from napari_waveseg.inference.control import Control, Progress
from napari_waveseg.maps.pyramid import MapPyramid
from napari_waveseg.models.card import ModelInfo
from napari_waveseg.models.model import DEFAULT_MODEL, Model, load_model
from napari_waveseg.models.runtimes import Runtime, cores, open_runtime

if TYPE_CHECKING:
    from napari_waveseg.viewer.state.desk import Desk

_REDRAW_SECONDS = 0.7


class Run:
    changed = Signal()
    ended = Signal()

    def __init__(self, desk: "Desk") -> None:
        self._desk, self._lane, self._loading = desk, desk.lane(), desk.lane()
        self.model_source, self.device = DEFAULT_MODEL, "auto"
        self.model: ModelInfo | None = None
        self.progress: Progress | None = None
        """None unless the open slide is being segmented."""
        self._control = Control()
        self._drawn_at: float | None = None
        self._drew = False
        self._runtime: tuple[tuple[str, str], Runtime] | None = None
        self.choose_model(DEFAULT_MODEL)

    @property
    def running(self) -> bool:
        return self.progress is not None

    def choose_model(self, source: str) -> None:
        previous, self.model_source = self.model_source, source

        def chosen(model: Model) -> None:
            self.model = model.info
            self.changed.emit()

        def refused(error: BaseException) -> None:
            self.model_source = previous
            self._desk.fail(error)
            self.changed.emit()

        self._loading.submit(lambda: load_model(source), chosen, refused)

    def look_at(self, view: tuple[float, float, float, float]) -> None:
        self._control.view = view

    def start(self) -> None:
        desk, analysis, source = self._desk, self._desk.current, self.model_source
        analysis.slide.require_brightfield()
        analysis.require_pixel_size()
        desk.result.commit()
        desk.say()
        self.stop()
        self._control = control = Control(view=self._control.view)
        shown = desk.result.pyramid

        def segment() -> None:
            model = load_model(source)
            maps = analysis.begin(model)
            pyramid = shown if shown and shown.maps is maps else MapPyramid(maps)

            def report(progress: Progress) -> None:
                pyramid.catch_up()
                desk.post(lambda: self._advanced(control, pyramid, progress))

            control.report = report
            analysis.run(model, self._runtime_for(model), control)

        gc.freeze()  # a full collection of napari's objects would stall the window for 200 ms
        self.progress = Progress(0, None)
        self._lane.submit(segment, lambda _: self._end(), self._end)
        self.changed.emit()

    def run_ahead(self, case: Case, done: Callable[[object], None]) -> None:
        """Segments another slide, until the open one needs the time."""
        self.stop()
        self._control = Control(view=self._control.view)
        control, source = Control(cancelled=self._control.cancelled), self.model_source

        def segment() -> None:
            with Analysis.open(case.slide, case.mpp) as analysis:
                if not analysis.finished:
                    model = load_model(source)
                    analysis.run(model, self._runtime_for(model), control)

        self._lane.submit(segment, done, done)

    def pause(self) -> None:
        """Ends the run after the windows in hand. Segmenting again goes on from there."""
        self._control.cancelled.set()

    def stop(self) -> None:
        """Also forgets the run."""
        self.pause()
        self._lane.drop()
        self._forget_progress()

    def cancel(self) -> None:
        self.stop()
        self.changed.emit()

    def release(self) -> None:
        if self._runtime:
            self._runtime[1].close()
            self._runtime = None

    def _forget_progress(self) -> None:
        if self.running:
            gc.unfreeze()
        self.progress = None

    def _runtime_for(self, model: Model) -> Runtime:
        key = (model.info.digest, self.device)
        if self._runtime is None or self._runtime[0] != key:
            self.release()
            threads = max(1, cores() - 1)  # one core is the viewer's
            self._runtime = (key, open_runtime(model, self.device, threads))
        return self._runtime[1]

    def _advanced(self, control: Control, pyramid: MapPyramid, progress: Progress) -> None:
        if control is not self._control or not self.running:
            return
        self.progress = progress
        # The first colour is drawn at once; after that, each drawing takes time from the run.
        is_early = progress.seconds_left is None or self._drawn_at is None
        draws = is_early or time.monotonic() - (self._drawn_at or 0) > _REDRAW_SECONDS
        # The progress bar paints the window at once, so where windows come quickly the two take turns.
        if self._drew or not draws:
            self.changed.emit()
        if draws:
            self._drawn_at = None if progress.seconds_left is None else time.monotonic()
            self._desk.result.show(pyramid)
        self._drew = draws

    def _end(self, error: BaseException | None = None) -> None:
        self._forget_progress()
        self.changed.emit()
        if error:
            self.release()
            self._desk.fail(error)
            self._desk.result.load()
        else:
            self._desk.result.show(self._desk.result.pyramid)
            self._desk.result.retrace()
        self.ended.emit()
