"""Whether two runs drew the same outlines."""

from napari_waveseg import Analysis
from napari_waveseg.measure.scores import score_outlines


def dice(first: Analysis, second: Analysis) -> float:
    polygons = ([region.polygon for region in analysis.regions()] for analysis in (first, second))
    return score_outlines(*polygons, first.frame).dice
