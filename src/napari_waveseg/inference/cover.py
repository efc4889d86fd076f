"""Grouping a fragment's chunks into rectangles, so that the networks see as few pixels as they can.

The fragment is cut into strips and each strip into blocks; dynamic programming finds the best cuts of both.
"""

from collections.abc import Iterator

import numpy as np

from napari_waveseg.arrays import Array, Box

_PER_WINDOW = 300**2  # starting a window takes as long as this many pixels
_LONGEST = 2  # times the side of a square block: a longer one would colour too little of the view
_OUTWARD = np.array([-1, -1, 1, 1])


def cheapest_cover(present: Array, needs: Array, span: int) -> Iterator[Box]:
    """Disjoint blocks of at most `span` squared that hold all of `present`, and none of which is empty.

    `needs` has a box for each true element, in row order. A block costs the box around those of its elements.
    """
    reach = np.full((*present.shape, 4), -np.inf)  # signed so that a union is a maximum
    reach[present] = needs * _OUTWARD
    heights = range(1, min(len(present), span * _LONGEST, span**2) + 1)
    costs, widths, strips = [], [], reach
    for height in heights:
        if height > 1:
            strips = np.maximum(strips[:-1], reach[height - 1 :])
        cost, width = _cut_strips(strips, min(span**2 // height, span * _LONGEST))
        costs.append(cost)
        widths.append(width)
    best, last_height = np.zeros(len(present) + 1), np.zeros(len(present) + 1, int)
    for end in range(1, len(best)):
        best[end], last_height[end] = min(
            (best[end - height] + costs[height - 1][end - height], height) for height in heights[:end]
        )
    for top, bottom in _pieces(last_height):
        for left, right in _pieces(widths[bottom - top - 1][top]):
            if present[top:bottom, left:right].any():
                yield Box(left, top, right, bottom)


def _cut_strips(strips: Array, widest: int) -> tuple[Array, Array]:
    """Each strip's least cost, and the width of the best block to end at each column."""
    count, columns, _ = strips.shape
    best, last_width = np.zeros((count, columns + 1)), np.zeros((count, columns + 1), int)
    for end in range(1, columns + 1):
        reach = np.maximum.accumulate(strips[:, end - 1 :: -1][:, :widest], axis=1)
        area = (reach[..., :2] + reach[..., 2:]).clip(min=0).prod(axis=2)
        options = best[:, end - 1 :: -1][:, :widest] + area + _PER_WINDOW * (area > 0)
        best[:, end], last_width[:, end] = options.min(axis=1), options.argmin(axis=1) + 1
    return best[:, -1], last_width


def _pieces(last_length: Array) -> list[tuple[int, int]]:
    pieces, end = [], len(last_length) - 1
    while end:
        pieces.append((start := end - int(last_length[end]), end))
        end = start
    return pieces[::-1]
