"""The rule, W1–W4 and the threshold."""

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QDoubleSpinBox, QGridLayout, QInputDialog, QLabel, QSlider

from napari_waveseg.analysis.presets import find_preset, presets, save_preset
from napari_waveseg.models.recipe import Recipe
from napari_waveseg.viewer.sections.widgets import NO_FOCUS, Section
from napari_waveseg.viewer.state.desk import Desk
from napari_waveseg.wavelet.fusion import LARGEST_WEIGHT, Fusion
from napari_waveseg.wavelet.rules import RULES

_MODELS_OWN, _SAVE = "the model's own", "Save these as…"
_TICKS = 100


class FusionSection(Section):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        tip = "\n".join(f"{name}: {rule.title}" for name, rule in RULES.items())
        self.rule = self.choice(RULES, self._choose_rule, tip)
        self.presets = self.choice(
            [], self._choose_preset, "Apply saved settings, or save these for other slides"
        )
        self.presets.setPlaceholderText("Settings…")
        self.row("Rule", self.rule, self.presets)
        self._settle = QTimer(self, singleShot=True, interval=200)
        self._settle.timeout.connect(self.guarded(self._commit))
        self._grid = QGridLayout()
        self._grid.setVerticalSpacing(2)
        self.column.addLayout(self._grid)
        self.sliders: list[QSlider] = []
        self._numbers: list[QDoubleSpinBox] = []
        self._recipe: Recipe | None = None
        desk.result.fusion_changed.connect(self._show)
        desk.result.maps_changed.connect(self._enable)
        self.guarded(self._list_presets)()
        self._show()
        self._enable()

    def _lay_out(self, recipe: Recipe) -> None:
        """A slider for each member, and one for the threshold."""
        while item := self._grid.takeAt(0):
            item.widget().deleteLater()
        self.sliders, self._numbers, self._recipe = [], [], recipe
        for number, member in enumerate(recipe.members, 1):
            self._add(f"W{number} {member}", 0, 3, LARGEST_WEIGHT)
        self._add("Threshold", 0.01, 0.99, 0.99)
        self.rule.clear()
        self.rule.addItems(recipe.rules)

    def _add(self, title: str, least: float, most: float, most_typed: float) -> None:
        index = len(self.sliders)
        slider = QSlider(Qt.Orientation.Horizontal, focusPolicy=NO_FOCUS, pageStep=10)
        slider.setRange(round(least * _TICKS), round(most * _TICKS))
        number = QDoubleSpinBox(minimum=least, maximum=most_typed, singleStep=0.05, keyboardTracking=False)
        number.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        number.setStyleSheet("min-width: 36px; max-width: 40px; padding: 0 2px")
        slider.valueChanged.connect(self.guarded(lambda ticks: self._move(index, ticks / _TICKS)))
        slider.sliderReleased.connect(self.guarded(self._commit))
        number.valueChanged.connect(self.guarded(lambda value: self._move(index, value)))
        number.editingFinished.connect(number.clearFocus)
        for column, widget in enumerate((QLabel(title), slider, number)):
            self._grid.addWidget(widget, index, column)
        self.sliders.append(slider)
        self._numbers.append(number)

    def _move(self, index: int, value: float) -> None:
        fusion = self.desk.result.fusion
        values = [*fusion.weights, fusion.threshold]
        values[index] = value
        self._settle.start()
        self.desk.result.preview(fusion.changed(values[:-1], values[-1]))

    def _commit(self) -> None:
        if not any(slider.isSliderDown() for slider in self.sliders):
            self.desk.result.commit()
            self._show()

    def _models_own(self, rule: str | None = None) -> Fusion:
        model = self.desk.current.record.model
        return model.fusion(rule) if model else Fusion.starting(rule or "wwe")

    def _choose_rule(self, rule: str) -> None:
        if rule != self.desk.result.fusion.rule:
            self.desk.result.apply(self._models_own(rule))

    def _choose_preset(self, name: str) -> None:
        self.presets.setCurrentIndex(-1)
        if name != _SAVE:
            self.desk.result.apply(self._models_own() if name == _MODELS_OWN else find_preset(name))
            return
        name, agreed = QInputDialog.getText(self, "Save these settings", "Name")
        if agreed:
            save_preset(name, self.desk.result.fusion)
            self._list_presets()

    def _list_presets(self) -> None:
        self.presets.clear()
        self.presets.addItems([_MODELS_OWN, *presets(), _SAVE])
        self.presets.setCurrentIndex(-1)

    def _enable(self) -> None:
        self.setEnabled(self.desk.result.pyramid is not None)

    def _show(self) -> None:
        fusion, model = self.desk.result.fusion, self.desk.analysis and self.desk.analysis.record.model
        recipe = model.recipe if model else Recipe(name="none yet")
        if len(recipe.members) != len(fusion.weights):
            return  # a run has just changed the model; its settings follow
        if not self._recipe or (recipe.members, recipe.rules) != (self._recipe.members, self._recipe.rules):
            self._lay_out(recipe)
        self.rule.setCurrentText(fusion.rule)
        for slider, number, value in zip(
            self.sliders, self._numbers, (*fusion.weights, fusion.threshold), strict=True
        ):
            for widget, shown in ((slider, round(value * _TICKS)), (number, value)):
                widget.blockSignals(True)
                widget.setValue(shown)
                widget.blockSignals(False)
