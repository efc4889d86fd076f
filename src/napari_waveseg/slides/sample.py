"""A small, fixed sample of a level's pixels."""

from collections.abc import Iterator
from contextlib import suppress

from napari_waveseg.arrays import Array, Box
from napari_waveseg.errors import UnreadableRegionError
from napari_waveseg.slides.level import Level

_PATCH, _PATCHES_A_SIDE = 256, 4


def patches(level: Level) -> Iterator[Array]:
    """All of a small level, or evenly spread patches of a large one. Damaged patches are left out."""
    for top in _starts(level.box.height):
        for left in _starts(level.box.width):
            with suppress(UnreadableRegionError):
                yield level.read(Box(left, top, left + _PATCH, top + _PATCH).clip(level.box))


def _starts(length: int) -> list[int]:
    if length <= _PATCH * _PATCHES_A_SIDE:
        return list(range(0, length, _PATCH))
    middles = (length * (2 * index + 1) // (2 * _PATCHES_A_SIDE) for index in range(_PATCHES_A_SIDE))
    return sorted({middle - middle % _PATCH for middle in middles})
