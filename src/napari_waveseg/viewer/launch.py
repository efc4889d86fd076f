"""Starting napari with the panel."""

from pathlib import Path

import napari

from napari_waveseg.viewer.panel import show_panel


def launch(path: Path | None = None, mpp: float | None = None, segment: bool = False) -> None:
    viewer = napari.Viewer(title="napari-waveseg")
    panel = show_panel(viewer)

    def begin() -> None:
        if path:
            panel.open_path(path, mpp)
        if segment:
            panel.desk.run.start()

    panel.desk.post(begin)
    napari.run()
