"""Sizes, and the optional layers."""

from collections.abc import Callable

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
            box.valueChanged.connect(
                self.guarded(lambda value, name=name: desk.result.set_sizes(**{name: value}))
            )
            box.editingFinished.connect(box.clearFocus)
            self.row(title, box).layout().setStretch(0, 1)
            self.sizes[name] = box
        self.band_images = self.check_box(
            "Show the sub-band images as layers", show_band_images, "What the networks see"
        )
        self.row(self.band_images)
        desk.opened.connect(self._show)
        self._show()

    def _show(self) -> None:
        analysis = self.desk.analysis
        self.setEnabled(analysis is not None)
        for name, box in self.sizes.items():
            box.blockSignals(True)
            box.setValue(getattr(analysis.record.sizes, name) if analysis else 0)
            box.blockSignals(False)
