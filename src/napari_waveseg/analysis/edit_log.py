"""The user's edits, in order, each on disk before the call returns."""

import json
from collections.abc import Callable
from pathlib import Path

import shapely

from napari_waveseg.annotations.edits import Edit, marks_of
from napari_waveseg.annotations.region import Region
from napari_waveseg.database import Database
from napari_waveseg.errors import AnalysisError

_SCHEMA = """CREATE TABLE IF NOT EXISTS edits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    undone INTEGER, kind TEXT, text TEXT, zone BLOB, polygons BLOB, tags TEXT)"""


class EditLog:
    def __init__(self, path: Path, prepare_folder: Callable[[], None]) -> None:
        """The file is made at the first edit, after a call to `prepare_folder`."""
        self._path, self._prepare_folder = path, prepare_folder
        self._database: Database | None = None
        self._ids: dict[Edit, int] = {}
        self.edits: list[Edit] = []
        """Replaced, never changed in place, so that other threads may hold it."""
        self._undone: list[Edit] = []
        if path.exists():
            self._load()

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def append(self, edit: Edit) -> None:
        polygons = shapely.GeometryCollection([region.polygon for region in edit.regions])
        tags = json.dumps([marks_of(region) for region in edit.regions])
        with self._open().transaction() as connection:
            connection.executemany(
                "DELETE FROM edits WHERE id = ? AND undone", [(self._ids[e],) for e in self._undone]
            )
            added = connection.execute(
                "INSERT INTO edits VALUES (NULL, 0, ?, ?, ?, ?, ?)",
                (edit.kind, edit.text, edit.zone.wkb, polygons.wkb, tags),
            )
        self._ids[edit] = added.lastrowid or 0
        self.edits, self._undone = [*self.edits, edit], []

    def undo(self) -> Edit | None:
        if not self.edits:
            return None
        self._mark(edit := self.edits[-1], undone=True)
        self.edits = self.edits[:-1]
        self._undone.append(edit)
        return edit

    def redo(self) -> Edit | None:
        if not self._undone:
            return None
        self._mark(edit := self._undone[-1], undone=False)
        self.edits = [*self.edits, self._undone.pop()]
        return edit

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _mark(self, edit: Edit, undone: bool) -> None:
        with self._open().transaction() as connection:
            connection.execute("UPDATE edits SET undone = ? WHERE id = ?", (undone, self._ids[edit]))

    def _open(self) -> Database:
        if self._database is None:
            if not self._path.exists():
                self._prepare_folder()
            database = Database(self._path)
            with database.transaction() as connection:
                connection.execute(_SCHEMA)
            self._database = database
        return self._database

    def _load(self) -> None:
        with self._open().transaction() as connection:
            rows = connection.execute(
                "SELECT id, undone, kind, text, zone, polygons, tags FROM edits ORDER BY id"
            ).fetchall()
        try:
            zones = shapely.from_wkb([row[4] for row in rows])
            for (number, undone, kind, text, _, polygons, tags), zone in zip(rows, zones, strict=True):
                edit = Edit(kind, zone, _regions(polygons, tags), text)
                self._ids[edit] = number
                (self._undone if undone else self.edits).append(edit)
        except (shapely.errors.ShapelyError, ValueError, TypeError) as error:
            raise AnalysisError(f"{self._path} holds a damaged edit.") from error
        self._undone.reverse()


def _regions(polygons: bytes, tags: str) -> tuple[Region, ...]:
    if tags == "[]":
        return ()
    return tuple(
        Region(polygon, *tag)
        for polygon, tag in zip(shapely.get_parts(shapely.from_wkb(polygons)), json.loads(tags), strict=True)
    )
