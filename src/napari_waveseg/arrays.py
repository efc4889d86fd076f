"""Array types, and the rectangle that addresses arrays."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]


def ceil_div(value: int, step: int) -> int:
    return -(-value // step)


class Box(NamedTuple):
    """A half-open rectangle of whole pixels."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of(cls, image: Array) -> "Box":
        return cls(0, 0, image.shape[1], image.shape[0])

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def empty(self) -> bool:
        return self.width <= 0 or self.height <= 0

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def within(self, outer: "Box") -> tuple[slice, slice]:
        """Where this box lies in an array that holds `outer`."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top),
            slice(self.left - outer.left, self.right - outer.left),
        )

    def clip(self, other: "Box") -> "Box":
        left, top = max(self.left, other.left), max(self.top, other.top)
        return Box(
            left, top, max(left, min(self.right, other.right)), max(top, min(self.bottom, other.bottom))
        )

    def grow(self, margin: int) -> "Box":
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def times(self, factor: int) -> "Box":
        return Box(self.left * factor, self.top * factor, self.right * factor, self.bottom * factor)

    def over(self, factor: int) -> "Box":
        """The smallest box that covers this one on a grid `factor` times coarser."""
        return Box(
            self.left // factor,
            self.top // factor,
            ceil_div(self.right, factor),
            ceil_div(self.bottom, factor),
        )

    def tiles(self, size: int) -> Iterator["Box"]:
        """This box cut along the multiples of `size`."""
        grid = self.over(size)
        for row in range(grid.top, grid.bottom):
            for column in range(grid.left, grid.right):
                yield Box(column, row, column + 1, row + 1).times(size).clip(self)
