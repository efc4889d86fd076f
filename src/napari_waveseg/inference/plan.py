"""Which windows cover the tissue."""

from dataclasses import dataclass

import numpy as np

from napari_waveseg.arrays import Array, Box
from napari_waveseg.maps.grid import CHUNK, MASK_STEP
from napari_waveseg.maps.store import Chunk, Maps
from napari_waveseg.models.recipe import Recipe


@dataclass(frozen=True)
class Window:
    """Boxes are in working pixels, aligned to the network's stride."""

    core: Box
    padded: Box
    chunks: tuple[Chunk, ...]
    """The chunks that this window alone fills; the core holds all their tissue."""


def plan_windows(maps: Maps, recipe: Recipe, size: int | None = None) -> list[Window]:
    """Depends only on the tissue mask, so that a resumed run uses the windows of an unbroken one."""
    planner = _Planner(maps, recipe)
    span = max(1, (size or recipe.window) // (CHUNK * maps.grid.cell))
    return [window for block in Box.of(maps.states).tiles(span) for window in planner.cover(block)]


class _Planner:
    def __init__(self, maps: Maps, recipe: Recipe) -> None:
        self._maps, self._halo, self._stride = maps, recipe.halo, recipe.stride
        self._has_tissue = maps.tissue_in_chunk > 0
        self._limit = maps.grid.pixels.over(self._stride).times(self._stride)

    def cover(self, block: Box) -> list[Window]:
        """Shrinks a block of chunks to its tissue, and cuts it in two wherever that saves work."""
        if not self._has_tissue[block.slices].any():
            return []
        block = Box.of_true(self._has_tissue[block.slices]).shift(block.left, block.top)
        if not self._has_tissue[block.slices].all():
            cuts = [
                (block._replace(right=x), block._replace(left=x)) for x in range(block.left + 1, block.right)
            ]
            cuts += [
                (block._replace(bottom=y), block._replace(top=y)) for y in range(block.top + 1, block.bottom)
            ]
            best = min(cuts, key=lambda halves: sum(map(self._cost, halves)))
            if sum(map(self._cost, best)) < self._cost(block):
                return [window for half in best for window in self.cover(half)]
        found: Array = np.argwhere(self._has_tissue[block.slices]) + np.array([block.top, block.left])
        core = self._core(block)
        return [Window(core, core.grow(self._halo).clip(self._limit), tuple(map(tuple, found.tolist())))]

    def _core(self, block: Box) -> Box:
        area = block.times(CHUNK // MASK_STEP)
        tissue = Box.of_true(self._maps.tissue[area.slices]).shift(area.left, area.top)
        return tissue.times(MASK_STEP * self._maps.grid.cell).over(self._stride).times(self._stride)

    def _cost(self, block: Box) -> int:
        padded = self._core(block).grow(self._halo).clip(self._limit)
        return padded.width * padded.height
