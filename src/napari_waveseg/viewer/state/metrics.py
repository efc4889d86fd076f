"""The reference, the scores that follow the sliders, and Fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from psygnal import Signal

from napari_waveseg.analysis.scoring import Scoring
from napari_waveseg.arrays import Array
from napari_waveseg.measure.reference import Reference
from napari_waveseg.measure.samples import Samples
from napari_waveseg.measure.scores import Score
from napari_waveseg.measure.search import fit_fusion
from napari_waveseg.wavelet.fusion import Fusion

if TYPE_CHECKING:
    from napari_waveseg.viewer.state.desk import Desk


@dataclass(frozen=True)
class _Anchor:
    """An exact score, and the table that says how it changes as the sliders leave it."""

    fusion: Fusion
    exact: Score
    samples: Samples | None
    sampled: Score

    def estimate(self, fusion: Fusion) -> Score:
        if fusion == self.fusion or self.samples is None:
            return self.exact
        return self.exact + self.samples.score(fusion) + self.sampled.times(-1)


class Metrics:
    changed = Signal()
    reference_changed = Signal()
    scorable_changed = Signal()
    curves_ready = Signal(object)

    def __init__(self, desk: "Desk") -> None:
        self._desk = desk
        self._scoring, self._estimating, self._searching = desk.lane(), desk.lane(), desk.lane()
        self._referencing = desk.lane(writes=True)
        self.corrected = True
        """Whether the corrected result is scored, or the model alone."""
        self.reference: Reference | None = None
        self.score: Score | None = None
        self.before_fit: Fusion | None = None
        self._anchor: _Anchor | None = None
        desk.opened.connect(self._opened)
        desk.result.regions_changed.connect(self._rescore)
        desk.result.fusion_changed.connect(self._estimate)

    def change_reference(
        self, change: Callable[[Scoring], str | None], failed: Callable[[BaseException], object] | None = None
    ) -> None:
        """`change` runs in the background, and may return a sentence for the user."""
        scoring = self._desk.current.scoring
        self._desk.result.commit()

        def work() -> tuple[str | None, Reference | None]:
            remark = change(scoring)
            if scoring.reference:
                scoring.reference.index  # noqa: B018  # built here, off the GUI thread
            return remark, scoring.reference

        self._searching.drop()
        self._referencing.submit(work, self._referenced, failed)

    def score_corrected(self, corrected: bool) -> None:
        self.corrected = corrected
        self._rescore()
        self.reference_changed.emit()

    def fit(self) -> None:
        analysis, before = self._desk.current, self._desk.result.fusion

        def fitted(fusion: Fusion) -> None:
            with self._desk.attempt():
                self.before_fit = before
                analysis.update(fitted=fusion)
                self._desk.result.apply(fusion)
                self._desk.say("No other settings score better." if fusion == before else "")
            self.changed.emit()

        self._desk.say("Searching the weights and the threshold…")
        self._searching.submit(lambda: fit_fusion(analysis.scoring.samples(), before), fitted)

    def undo_fit(self) -> None:
        if self.before_fit:
            before, self.before_fit = self.before_fit, None
            self._desk.result.apply(before)
            self.changed.emit()

    def plot_curves(self) -> None:
        self._desk.result.commit()
        curves: Callable[[], dict[str, tuple[Array, Array]]] = self._desk.current.scoring.curves
        self._searching.submit(curves, self.curves_ready.emit)

    def _opened(self) -> None:
        self._searching.drop()
        self._referencing.drop()
        self.before_fit = None
        self._referenced((None, None))
        if self._desk.analysis:
            self.change_reference(lambda scoring: None)

    def _referenced(self, answer: tuple[str | None, Reference | None]) -> None:
        remark, self.reference = answer
        if remark:
            self._desk.say(remark)
        self._anchored(None)
        self.reference_changed.emit()
        self._rescore()

    def _rescore(self) -> None:
        analysis, corrected = self._desk.analysis, self.corrected
        self._scoring.drop()
        if not (analysis and self.reference and self._desk.result.summary and analysis.finished):
            self._anchored(None)
            return

        def sampled(exact: _Anchor) -> _Anchor:
            samples = analysis.scoring.samples(corrected)
            return replace(exact, samples=samples, sampled=samples.score(exact.fusion))

        def scored(exact: _Anchor) -> None:
            self._anchored(exact)
            if analysis.maps and analysis.maps.finished:
                self._scoring.submit(lambda: sampled(exact), self._anchored)

        self._scoring.submit(
            lambda: _Anchor(analysis.fusion, analysis.scoring.score(corrected), None, Score()), scored
        )

    def _anchored(self, anchor: _Anchor | None) -> None:
        self._anchor = anchor
        self._estimate()

    def _estimate(self) -> None:
        anchor, fusion = self._anchor, self._desk.result.fusion
        self._estimating.drop()
        if anchor is None or len(anchor.fusion.weights) != len(fusion.weights):
            self._scored(None)
        else:
            self._estimating.submit(lambda: anchor.estimate(fusion), self._scored)

    def _scored(self, score: Score | None) -> None:
        before, self.score = self.score, score
        if (before is None) != (score is None):
            self.scorable_changed.emit()
        self.changed.emit()
