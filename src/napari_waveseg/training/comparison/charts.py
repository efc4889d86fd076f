"""The paper's Figs. 1, 2 and 4, drawn from the rows of their CSVs."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_waveseg.arrays import Array, ceil_div
from napari_waveseg.exports.fonts import literal
from napari_waveseg.exports.profiles import CURVE_COLOURS, FUSION_COLOUR
from napari_waveseg.training.comparison.methods import BY_RECIPE, METHODS, PCA_WWE, Method

Rows = Sequence[Mapping[str, Any]]
WIDTH = 10
_PANELS_ACROSS = 4


def diagnosis_figure(rows: Rows) -> Figure:
    panels = [
        (name, diagnosis, own)
        for name in ("dice", "marked")
        for diagnosis, own in _grouped([row for row in rows if name in row], "diagnosis").items()
    ]
    figure, grid = _panels(len(panels), height=3.4)
    for axes, (name, diagnosis, own) in zip(grid, panels, strict=True):
        bars = axes.barh(_column(own, "method"), _column(own, name), color=[*map(_colour, METHODS)])
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
        axes.set(xlim=(0, 1.2), xticks=(0, 0.5, 1), ylim=(len(own) - 0.4, -0.6))
        axes.set_xlabel("Dice" if name == "dice" else "Share marked (no tumour)")
        put_title(axes, f"{diagnosis} (n={own[0]['images']})")
    return figure


def first_weight_figure(rows: Rows) -> Figure:
    diagnoses = _grouped(rows, "diagnosis")
    figure, grid = _panels(len(diagnoses), height=2.8)
    for axes, (diagnosis, own) in zip(grid, diagnoses.items(), strict=True):
        axes.plot(_column(own, "w1"), _column(own, "dice"), marker="o", color=FUSION_COLOUR, clip_on=False)
        axes.set(xlabel="W1", ylim=(0, 1), xticks=(0.3, 1.2, 2.1, 3))
        put_title(axes, diagnosis)
    grid[0].set_ylabel("Dice")
    return figure


def threshold_figure(rows: Rows) -> Figure:
    """Each method has a panel, since seven bands on one would hide each other."""
    methods = _grouped(rows, "method")
    figure, grid = _panels(len(methods), height=2.6)
    for axes, (method, own) in zip(grid, methods.items(), strict=True):
        thresholds = _column(own, "threshold")
        low, high = (_column(own, end).astype(float) for end in ("low", "high"))
        axes.fill_between(thresholds, low, high, color=FUSION_COLOUR, alpha=0.2, linewidth=0)
        axes.plot(thresholds, _column(own, "dice"), color=FUSION_COLOUR)
        axes.plot(thresholds, _column(methods[PCA_WWE.name], "dice"), "k--", linewidth=0.8)
        axes.set(xlabel="Threshold", xlim=(0, 1), ylim=(0, 1))
        put_title(axes, method)
    grid[0].set_ylabel("Dice")
    return figure


def put_title(axes: Axes, text: str) -> None:
    shown = literal(textwrap.fill(text, 26, max_lines=4, placeholder="…"))
    axes.set_title(shown.pop("s"), fontsize=9.5, **shown)


def _panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    across = min(count, _PANELS_ACROSS)
    down = ceil_div(count, across)
    figure = Figure((WIDTH * (across + 1) / (_PANELS_ACROSS + 1), height * down), layout="constrained")
    grid = list(figure.subplots(down, across, sharey=True, squeeze=False).flat)
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
    for spare in grid[count:]:
        spare.remove()
    return figure, grid[:count]


def _colour(method: Method) -> str:
    if method.is_band:
        return CURVE_COLOURS["LL"]
    return FUSION_COLOUR if len(BY_RECIPE[method.recipe]) > 1 else CURVE_COLOURS["reference"]


def _grouped(rows: Rows, key: str) -> dict[str, Rows]:
    return {row[key]: [other for other in rows if other[key] == row[key]] for row in rows}


def _column(rows: Rows, name: str) -> Array:
    return np.array([row[name] for row in rows])
