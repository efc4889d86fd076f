"""The viewer's whole state: the open analysis, and the parts that work on it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from psygnal import EmitLoopError, Signal

from napari_waveseg.analysis.analysis import Analysis
from napari_waveseg.errors import AnalysisError, WavesegError, explain
from napari_waveseg.exports.formats import export
from napari_waveseg.files import StrPath
from napari_waveseg.slides.pixel_size import Mpp
from napari_waveseg.slides.slide import Slide
from napari_waveseg.viewer.state.comparison import Comparison
from napari_waveseg.viewer.state.lanes import Lane, Post, after_draining
from napari_waveseg.viewer.state.learning import Learning
from napari_waveseg.viewer.state.lines import Lines
from napari_waveseg.viewer.state.metrics import Metrics
from napari_waveseg.viewer.state.result import Result
from napari_waveseg.viewer.state.review import Review
from napari_waveseg.viewer.state.run import Run
from napari_waveseg.viewer.state.toolbox import Toolbox
from napari_waveseg.viewer.state.worklist import Worklist


class Desk:
    opened = Signal()
    """Another slide, or none."""
    calibrated = Signal()
    said = Signal(str, bool)
    """A sentence for the user, and whether it is an error."""

    def __init__(self, post: Post) -> None:
        self.post = post
        self.analysis: Analysis | None = None
        self._lanes: list[Lane] = []
        self._readers: list[Lane] = []
        self._farewells: list[Callable[[], None]] = []
        self._exports, self._imports = self.lane(), self.lane()
        self.result = Result(self)
        self.run = Run(self)
        self.review = Review(self)
        self.metrics = Metrics(self)
        self.comparison = Comparison(self)
        self.learning = Learning(self)
        self.lines = Lines(self)
        self.toolbox = Toolbox(self)
        self.worklist = Worklist(self)

    def lane(self, reads_slide: bool = True) -> Lane:
        self._lanes.append(lane := Lane(self.post, self.fail))
        self._readers += [lane] if reads_slide else []
        return lane

    @property
    def busy(self) -> bool:
        return any(lane.busy for lane in self._lanes)

    @property
    def current(self) -> Analysis:
        if self.analysis is None:
            raise AnalysisError("Open a slide first.")
        return self.analysis

    def say(self, text: str = "") -> None:
        self.said.emit(text, False)

    def fail(self, error: BaseException) -> None:
        while isinstance(error, EmitLoopError) and error.__cause__:
            error = error.__cause__
        if not isinstance(error, WavesegError | OSError):
            logging.getLogger(__name__).error("Unexpected failure", exc_info=error)
        self.said.emit(explain(error), True)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Whatever goes wrong in the block becomes one sentence in the panel."""
        try:
            yield
        except Exception as error:
            self.fail(error)

    def open(self, source: StrPath | Slide, mpp: Mpp | None = None) -> None:
        self.adopt(open_with_slide(source, mpp))

    def adopt(self, analysis: Analysis | None) -> None:
        with self.attempt():
            self.review.leaving.emit()
            self.result.commit()
        self.run.cancel()
        previous, self.analysis = self.analysis, analysis
        self.say()
        self.opened.emit()
        if previous:
            self._close_later(previous)

    def before_closing(self, action: Callable[[], None]) -> None:
        """Has the action run, in the background, before the slide that is being left is closed."""
        self._farewells.append(action)

    def _close_later(self, analysis: Analysis | None) -> None:
        actions, self._farewells = [*self._farewells, *([analysis.close] if analysis else [])], []
        after_draining(self._readers, actions)

    def set_pixel_size(self, mpp: float) -> None:
        self.run.cancel()
        self.current.set_pixel_size(mpp)
        self.result.load()
        self.calibrated.emit()

    def import_outlines(
        self, path: Path, classes: Sequence[str], failed: Callable[[BaseException], object]
    ) -> None:
        analysis = self.current

        def imported(remark: str) -> None:
            if analysis is self.analysis:
                self.say(remark)
                self.result.retrace()

        self._imports.submit(lambda: analysis.corrections.import_file(path, classes), imported, failed)

    def export(
        self, path: Path, format: str | None = None, lesions: bool = False, overwrite: bool = False
    ) -> None:
        analysis = self.current
        if self._exports.busy:
            raise AnalysisError("An export is still being written.")
        self.result.commit()
        self.say(f"Writing {path.name}…")
        self._exports.submit(
            lambda: export(analysis, path, format=format, lesions=lesions, overwrite=overwrite),
            lambda written: self.say(f"Wrote {written.name}."),
        )

    def shut_down(self) -> None:
        """Stops all work without a signal, since the widgets may be gone."""
        self.run.stop()
        self.learning.stop()
        analysis, self.analysis = self.analysis, None
        self.before_closing(self.run.release)
        self._close_later(analysis)
        for lane in self._lanes:
            lane.shut_down()


def open_with_slide(source: StrPath | Slide, mpp: Mpp | None = None) -> Analysis:
    """The viewer needs the slide itself, so an analysis whose slide is away is refused here."""
    analysis = Analysis.open(source, mpp)
    try:
        analysis.slide  # noqa: B018
    except WavesegError:
        analysis.close()
        raise
    return analysis
