"""Each member's probabilities, stored by the chunk, with what has and has not been looked at."""

import json
import threading
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from enum import IntEnum
from pathlib import Path

import numpy as np
from cachetools import LRUCache

from napari_waveseg.arrays import Array, Box, cut_out, enlarged
from napari_waveseg.database import Database
from napari_waveseg.errors import AnalysisError
from napari_waveseg.maps.grid import CHUNK, MASK_STEP, Grid
from napari_waveseg.wavelet.projection import Axis

Chunk = tuple[int, int]
"""(row, column)"""
_CHUNK_IN_MASK = CHUNK // MASK_STEP
_CACHED_CHUNKS = 2048


class Status(IntEnum):
    GLASS = 0
    PENDING = 1
    DONE = 2
    UNREADABLE = 3


def cells_of(chunk: Chunk) -> Box:
    row, column = chunk
    return Box(column, row, column + 1, row + 1).times(CHUNK)


def mask_of(chunk: Chunk) -> Box:
    """Its pixels of the tissue mask."""
    return cells_of(chunk).over(MASK_STEP)


class Maps:
    """Values run from 1 to 255 in tissue that is done, and are 0 everywhere else. Safe across threads.

    Tissue is unreadable in two ways: a whole chunk where the slide's file is damaged, and the `artefacts`
    within a chunk that is done.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._cache: LRUCache[Chunk, Array] = LRUCache(_CACHED_CHUNKS)
        self._cache_lock = threading.Lock()
        with database.transaction() as connection:
            header, packed = connection.execute("SELECT header, tissue FROM layout").fetchone()
            stored = connection.execute("SELECT y, x, data IS NULL, artefacts FROM chunks").fetchall()
        layout = json.loads(header)
        self.grid = Grid(**{**layout["grid"], "pixel_scale": tuple(layout["grid"]["pixel_scale"])})
        self.members: tuple[str, ...] = tuple(layout["members"])
        self.axis: Axis = tuple(layout["axis"])
        self.tissue = np.frombuffer(zlib.decompress(packed), bool).reshape(
            self.grid.cells.over(MASK_STEP).shape
        )
        self._heights, self._widths = _mask_pixel_sides(self.grid)
        self.tissue_in_chunk = _chunk_areas(self.tissue, self._heights, self._widths)
        """The area of tissue in each chunk, in level-0 pixels."""
        self.states = np.where(self.tissue_in_chunk > 0, Status.PENDING, Status.GLASS).astype(np.uint8)
        self.artefacts = np.zeros(self.tissue.shape, bool)
        """The part of `tissue` that the screen left out."""
        self._artefacts_in_chunk = np.zeros(self.states.shape)
        for row, column, damaged, bits in stored:
            self.states[row, column] = Status.UNREADABLE if damaged else Status.DONE
            if bits:
                self._mark((row, column), bits)
        self.version = 0
        """Rises with each change."""

    @classmethod
    def open(cls, path: Path) -> "Maps | None":
        """None where there are none, or they are damaged: maps can always be made again."""
        if not path.is_file():
            return None
        database = Database(path)
        with suppress(AnalysisError, zlib.error, ValueError, TypeError, LookupError):
            with database.transaction() as connection:
                (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
            if verdict == "ok":
                return cls(database)
        database.close()
        return None

    @classmethod
    def create(
        cls, path: Path | None, grid: Grid, members: tuple[str, ...], tissue: Array, axis: Axis
    ) -> "Maps":
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
        database = Database(path)
        header = json.dumps({"grid": asdict(grid), "members": members, "axis": axis})
        with database.transaction() as connection:
            connection.execute("BEGIN")
            connection.execute("CREATE TABLE layout (header TEXT, tissue BLOB)")
            connection.execute(
                "CREATE TABLE chunks (y INTEGER, x INTEGER, artefacts BLOB, data BLOB, PRIMARY KEY (y, x))"
            )
            connection.execute(
                "INSERT INTO layout VALUES (?, ?)", (header, zlib.compress(tissue.tobytes(), 1))
            )
        return cls(database)

    def close(self) -> None:
        self._database.close()

    @property
    def finished(self) -> bool:
        return not (self.states == Status.PENDING).any()

    @property
    def damaged(self) -> bool:
        """Whether the slide's file could not be read somewhere in the tissue."""
        return bool((self.states == Status.UNREADABLE).any())

    @property
    def artefact_area(self) -> float:
        """In level-0 pixels."""
        return float(self._artefacts_in_chunk.sum())

    def area(self, *statuses: Status) -> float:
        """Tissue with any of these statuses, in level-0 pixels."""
        rest = (self.tissue_in_chunk - self._artefacts_in_chunk)[np.isin(self.states, statuses)]
        return float(rest.sum()) + self.artefact_area * (Status.UNREADABLE in statuses)

    def chunks(self, status: Status) -> list[Chunk]:
        return [(row, column) for row, column in np.argwhere(self.states == status).tolist()]

    def blocks(self, size: int) -> Iterator[Box]:
        """The squares of `size` cells that hold finished chunks."""
        step = size // CHUNK
        for block in Box.of(self.states).tiles(step):
            if (self.states[block.slices] == Status.DONE).any():
                yield block.times(CHUNK).clip(self.grid.cells)

    def write(self, chunks: Mapping[Chunk, Array | None], artefacts: Mapping[Chunk, Array] = {}) -> None:
        """Stores (CHUNK, CHUNK, member) values, or None where the file is damaged: all of them or none.

        `artefacts` are masks over `mask_of` a chunk.
        """
        masked = {
            chunk: self._masked(chunk, values, artefacts.get(chunk)) for chunk, values in chunks.items()
        }
        rows = [
            (*chunk, bits, None if values is None else _packed(values))
            for chunk, (values, bits) in masked.items()
        ]
        with self._database.transaction() as connection:
            connection.executemany("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?)", rows)
        with self._cache_lock:
            for chunk, (values, bits) in masked.items():
                if values is not None:
                    self._cache[chunk] = values
                self._mark(chunk, bits)
                self.states[chunk] = Status.UNREADABLE if values is None else Status.DONE
            self.version += 1

    def _masked(self, chunk: Chunk, values: Array | None, found: Array | None) -> tuple[Array | None, bytes]:
        """The values that count, and the artefacts as bits."""
        if values is None:
            return None, b""
        readable, bits = cut_out(self.tissue, mask_of(chunk)), b""
        if found is not None and (hidden := found & readable).any():
            readable, bits = readable & ~hidden, np.packbits(hidden).tobytes()
        return np.maximum(values, 1) * enlarged(readable, MASK_STEP, Box.of(values))[..., None], bits

    def _mark(self, chunk: Chunk, bits: bytes) -> None:
        if not (bits or self._artefacts_in_chunk[chunk]):
            return  # pages of zeros that are never written cost no memory
        whole = mask_of(chunk)
        box = whole.clip(Box.of(self.tissue))
        hidden = np.unpackbits(np.frombuffer(bits.ljust(_CHUNK_IN_MASK**2 // 8, b"\0"), np.uint8))
        rows, columns = box.slices
        self.artefacts[rows, columns] = hidden.reshape(whole.shape)[box.within(whole)]
        self._artefacts_in_chunk[chunk] = (
            self._heights[rows] @ self.artefacts[rows, columns] @ self._widths[columns]
        )

    def read(self, box: Box) -> Array:
        """Any box of cells, as (y, x, member)."""
        values = np.zeros((*box.shape, len(self.members)), np.uint8)
        span = box.over(CHUNK)
        for row, column in np.argwhere(cut_out(self.states, span) == Status.DONE).tolist():
            chunk = (span.top + row, span.left + column)
            cells = cells_of(chunk)
            part = cells.clip(box)
            values[part.within(box)] = self.read_chunk(chunk)[part.within(cells)]
        return values

    def read_chunk(self, chunk: Chunk) -> Array:
        """A finished chunk. One that proves damaged goes back to pending."""
        with self._cache_lock:
            if (values := self._cache.get(chunk)) is not None:
                return values
        with self._database.transaction() as connection:
            found = connection.execute("SELECT data FROM chunks WHERE y = ? AND x = ?", chunk).fetchone()
        try:
            planes = np.frombuffer(zlib.decompress(found[0]), np.uint8).reshape(
                len(self.members), CHUNK, CHUNK
            )
        except (zlib.error, ValueError, TypeError):
            with self._cache_lock:
                self._mark(chunk, b"")
                self.states[chunk] = Status.PENDING
                self.version += 1
            return np.zeros((CHUNK, CHUNK, len(self.members)), np.uint8)
        values = np.stack(list(planes), axis=-1)
        with self._cache_lock:
            self._cache[chunk] = values
        return values

    def verify(self) -> None:
        """Sends every damaged chunk back to pending, so that the next run makes it again."""
        for chunk in self.chunks(Status.DONE):
            self.read_chunk(chunk)

    def status_on(self, columns: Array, rows: Array) -> Array:
        """Like `status_at` for every pair of a row and a column, but much quicker."""
        cells = self.grid.cells
        inside = np.outer((rows >= 0) & (rows < cells.bottom), (columns >= 0) & (columns < cells.right))

        def on(plane: Array, step: int) -> Array:
            return plane.take(rows // step, 0, mode="clip").take(columns // step, 1, mode="clip")

        states = on(self.states, CHUNK)
        if self.artefact_area:
            states = _with_artefacts(states, on(self.artefacts, MASK_STEP))
        return states * (on(self.tissue, MASK_STEP) & inside)

    def status_at(self, columns: Array, rows: Array) -> Array:
        """The status of each cell; the two index arrays broadcast."""
        inside = (
            (columns >= 0) & (columns < self.grid.cells.right) & (rows >= 0) & (rows < self.grid.cells.bottom)
        )
        columns, rows = columns.clip(0, self.grid.cells.right - 1), rows.clip(0, self.grid.cells.bottom - 1)
        in_mask = (rows // MASK_STEP, columns // MASK_STEP)
        states = _with_artefacts(self.states[rows // CHUNK, columns // CHUNK], self.artefacts[in_mask])
        return states * (inside & self.tissue[in_mask])


def _with_artefacts(states: Array, artefacts: Array) -> Array:
    return np.maximum(states, artefacts * np.uint8(Status.UNREADABLE))


def _packed(values: Array) -> bytes:
    return zlib.compress(values.transpose(2, 0, 1).tobytes(), 1)


def _mask_pixel_sides(grid: Grid) -> tuple[Array, Array]:
    """Each row's height and each column's width. The last jut past the slide, so they count only in part."""
    mask = grid.cells.over(MASK_STEP)
    return (
        np.diff(np.minimum(np.arange(mask.height + 1) * grid.mask_scale[1], grid.slide_height)),
        np.diff(np.minimum(np.arange(mask.width + 1) * grid.mask_scale[0], grid.slide_width)),
    )


def _chunk_areas(tissue: Array, heights: Array, widths: Array) -> Array:
    bands = [slice(top, top + _CHUNK_IN_MASK) for top in range(0, len(tissue), _CHUNK_IN_MASK)]
    by_column = np.array([heights[band] @ tissue[band] for band in bands]) * widths
    return np.add.reduceat(by_column, np.arange(0, tissue.shape[1], _CHUNK_IN_MASK), axis=1)
