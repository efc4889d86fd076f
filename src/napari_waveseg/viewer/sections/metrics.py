"""The reference, the live scores and Fit."""

from collections.abc import Callable

from qtpy.QtWidgets import QMenu

from napari_waveseg.analysis.scoring import Scoring
from napari_waveseg.viewer.sections.widgets import Section, text_label
from napari_waveseg.viewer.state.desk import Desk
from napari_waveseg.viewer.state.toolbox import EXTENT_TOOL

_CORRECTED, _MODEL = "Corrected result", "Model alone"


class MetricsSection(Section):
    def __init__(self, desk: Desk, choose_file: Callable[[], None]) -> None:
        super().__init__(desk)
        metrics = desk.metrics
        self.reference = self.button("Reference", lambda: None, "What to score against, and where")
        self.reference.setMenu(menu := QMenu(self.reference))
        menu.addAction("From a file…", self.guarded(lambda *_: choose_file()))
        menu.addAction("From my outlines, in the reviewed area", self._changing(Scoring.use_corrections))
        menu.addSeparator()
        self._with_reference = [
            menu.addAction(
                "Score the whole slide", self._changing(lambda scoring: scoring.set_extent("slide"))
            ),
            menu.addAction(
                "Score the reviewed area", self._changing(lambda scoring: scoring.set_extent("reviewed"))
            ),
            menu.addAction(
                f"Score a box that I draw ({EXTENT_TOOL.key})", lambda *_: desk.toolbox.choose(EXTENT_TOOL)
            ),
            menu.addAction("Remove the reference", self._changing(Scoring.clear)),
        ]
        self.subject = self.choice(
            [_CORRECTED, _MODEL], lambda text: metrics.score_corrected(text == _CORRECTED), "What is scored"
        )
        self.row(self.reference, self.subject)
        self.scores = text_label()
        self.column.addWidget(self.scores)
        self.fit = self.button(
            "Fit", metrics.fit, "Search the weights and the threshold for the model's best Dice"
        )
        self.undo_fit = self.button("Undo fit", metrics.undo_fit)
        self.curves = self.button(
            "Dice plots", metrics.plot_curves, "Dice against each weight and the threshold"
        )
        self.row(self.fit, self.undo_fit, self.curves)
        metrics.changed.connect(self._show)
        self._show()

    def _changing(self, change: Callable[[Scoring], str | None]) -> Callable[..., None]:
        return self.guarded(lambda *_: self.desk.metrics.change_reference(change))

    def _show(self) -> None:
        metrics, analysis = self.desk.metrics, self.desk.analysis
        self.setEnabled(analysis is not None)
        for control in (*self._with_reference, self.subject):
            control.setEnabled(metrics.reference is not None)
        for button in (self.fit, self.curves):
            button.setEnabled(metrics.score is not None and self.desk.result.pyramid is not None)
        self.undo_fit.setEnabled(metrics.before_fit is not None)
        self.scores.setText(self._text())
        self.scores.setVisible(metrics.reference is not None)

    def _text(self) -> str:
        metrics, analysis = self.desk.metrics, self.desk.analysis
        if not (analysis and metrics.reference):
            return ""
        share = metrics.reference.extent.area / analysis.frame.area
        against = (
            f"{metrics.reference.name}, over "
            f"{'the whole slide' if share > 0.9999 else f'{share:.1%} of the slide'}"
        )
        if metrics.score is None:
            return f"Reference: {against}. Scores need a finished analysis."
        score = metrics.score
        fitted = (
            " Fitted to this reference, so these flatter."
            if analysis.record.fitted == self.desk.result.fusion
            else ""
        )
        return (
            f"Dice {score.dice:.3f}   Jaccard {score.jaccard:.3f}   Accuracy {score.accuracy:.3f}\n"
            f"Precision {score.precision:.3f}   Recall {score.recall:.3f}\n"
            f"{_CORRECTED if metrics.corrected else _MODEL} against {against}.{fitted}"
        )
