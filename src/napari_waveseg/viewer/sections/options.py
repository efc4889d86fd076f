"""Sizes, and the optional layers."""

from collections.abc import Callable
from functools import partial

from qtpy.QtWidgets import QDoubleSpinBox

from napari_waveseg.viewer.sections.widgets import Section
from napari_waveseg.viewer.state.desk import Desk

_SIZES = {
    "lesion_distance_um": ("One lesion within", " µm", 10_000),
    "smallest_region_um2": ("Smallest region", " µm²", 10_000_000),
    "smallest_hole_um2": ("Smallest hole", " µm²", 10_000_000),
}


class OptionsSection(Section):
    def __init__(self, desk: Desk, show_band_images: Callable[[bool], None]) -> None:
        super().__init__(desk)
        self.sizes: dict[str, QDoubleSpinBox] = {}
        for name, (title, unit, most) in _SIZES.items():
            box = QDoubleSpinBox(suffix=unit, maximum=most, decimals=0, singleStep=50, keyboardTracking=False)
            box.valueChanged.connect(self.guarded(partial(self._set_size, name)))
            box.editingFinished.connect(box.clearFocus)
            self.row(title, box).layout().setStretch(0, 1)
            self.sizes[name] = box
        self.band_images = self.check_box(
            "Show the sub-band images as layers", show_band_images, "What the networks see"
        )
        self.row(self.band_images)
        self.other = self.choice([], lambda _: self._compare(), "Another model that has segmented this slide")
        self.row("Compare with", self.other)
        desk.comparison.changed.connect(self._show_others)
        desk.opened.connect(self._show)
        self._show_others()
        self._show()

    def _set_size(self, name: str, value: float) -> None:
        try:
            self.desk.result.set_sizes(**{name: value})
        finally:
            self._show()

    def _compare(self) -> None:
        self.desk.comparison.choose([None, *self.desk.comparison.choices][self.other.currentIndex()])

    def _show_others(self) -> None:
        comparison = self.desk.comparison
        self.other.clear()
        self.other.addItems(["no other model", *(other.title for other in comparison.choices)])
        self.other.setCurrentIndex([None, *comparison.choices].index(comparison.other))

    def _show(self) -> None:
        analysis = self.desk.analysis
        self.setEnabled(analysis is not None)
        for name, box in self.sizes.items():
            box.blockSignals(True)
            box.setValue(getattr(analysis.record.sizes, name) if analysis else 0)
            box.blockSignals(False)
