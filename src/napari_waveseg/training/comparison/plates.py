"""The paper's Figs. 3 and 5, drawn from the stored views."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from napari_waveseg.arrays import Array
from napari_waveseg.exports.profiles import CURVE_COLOURS, FUSION_COLOUR
from napari_waveseg.exports.scene import CONFIRMED, UNREVIEWED
from napari_waveseg.training.comparison.charts import WIDTH, put_title
from napari_waveseg.training.comparison.methods import PCA_WWE, PICTURED
from napari_waveseg.training.comparison.plan import Image

Views = Mapping[str, Array]
_HEAT = "viridis"


def heat_figure(views: Views, thresholds: Mapping[str, float]) -> Figure:
    figure = Figure((WIDTH, 6.6), layout="constrained")
    grid = figure.subplots(4, 4, height_ratios=(2, 1, 2, 1))
    names = ["annotation", *(method.name for method in PICTURED)]
    for name, picture, profile in zip(names, grid[::2].flat, grid[1::2].flat, strict=True):
        heat = views[f"field {name}"] * 255 if name == "annotation" else views[f"field {name}"]
        _show(picture, views["field tissue"], heat, alpha=0.6)
        picture.axhline(float(views["line row"]), color="red", linestyle="-.", linewidth=1)
        put_title(picture, "Annotation" if name == "annotation" else name)
        _profile(profile, views, name, thresholds.get(name))
    for axes in grid[1::2, 1:].flat:
        axes.tick_params(labelleft=False)
    figure.colorbar(ScalarMappable(cmap=_HEAT), ax=grid, shrink=0.5, label="Probability or score")
    return figure


def overlay_figure(images: Sequence[tuple[Image, Views]], threshold: float) -> Figure:
    figure = Figure((WIDTH, 2.2 * len(images)), layout="constrained")
    for row, (image, views) in zip(figure.subplots(len(images), 4, squeeze=False), images, strict=True):
        tissue, truth, heat = (views[f"whole {name}"] for name in ("tissue", "annotation", PCA_WWE.name))
        _show(row[0], tissue)
        _outline(_show(row[1], tissue), truth, CONFIRMED)
        _show(row[2], tissue, heat)
        _outline(_show(row[3], tissue, heat, alpha=0.35), heat > 255 * threshold, UNREVIEWED)
        titles = (image.diagnosis or image.name, "Annotation", f"{PCA_WWE.name} score", "Overlay and outline")
        for axes, title in zip(row, titles, strict=True):
            put_title(axes, title)
    return figure


def _show(axes: Axes, tissue: Array, heat: Array | None = None, alpha: float = 1) -> Axes:
    axes.imshow(tissue)
    if heat is not None:
        axes.imshow(heat, cmap=_HEAT, vmin=0, vmax=255, alpha=alpha)
    axes.set(xticks=(), yticks=())
    return axes


def _outline(axes: Axes, mask: Array, colour: tuple[int, int, int]) -> None:
    if mask.any():
        rows, columns = (np.arange(-1, side + 1) for side in mask.shape)
        axes.autoscale(False)
        axes.contour(columns, rows, np.pad(mask, 1), [0.5], colors=[np.divide(colour, 255)], linewidths=1.2)


def _profile(axes: Axes, views: Views, name: str, threshold: float | None) -> None:
    length, truth, curve = float(views["line length"]), views["line annotation"], views[f"line {name}"]
    grey = CURVE_COLOURS["reference"]
    axes.fill_between(np.linspace(0, length, len(truth)), truth, color=grey, alpha=0.3, linewidth=0)
    axes.plot(np.linspace(0, length, len(curve)), curve.clip(0, 1), color=FUSION_COLOUR, linewidth=1.2)
    if threshold is not None:
        axes.axhline(threshold, color="black", linestyle="--", linewidth=0.8)
    axes.set(xlim=(0, length), ylim=(0, 1.05), xlabel="µm")
    axes.tick_params(labelsize=8)
