"""The user's edits, in order, each on disk before the call returns. All programs share one history."""

import json
import uuid
from collections.abc import Callable, Iterator
from typing import Any, Literal

from pydantic import TypeAdapter

from napari_waveseg.analysis.folder import Folder
from napari_waveseg.analysis.journal import append_entry, read_journal
from napari_waveseg.analysis.shapes import UNPACKING_ERRORS, as_area, packed, unpacked, valid_parts
from napari_waveseg.annotations.edits import Edit, Kind, marks_of
from napari_waveseg.annotations.region import Region, Source, Status, polygons_of
from napari_waveseg.errors import AnalysisError, DamagedError

_KIND: TypeAdapter[Kind] = TypeAdapter(Kind)
_MARKS = TypeAdapter(list[tuple[str, str, Source, Status]])


class EditLog:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._ids: dict[Edit, str] = {}
        self.edits: list[Edit] = []
        """Replaced, never changed in place, so that other threads may hold it."""
        self._undone: list[Edit] = []
        self._length, self.torn = 0, False
        """Whether the last edit was only half written, and is left out."""
        self._load()

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def append(self, edit: Edit, check: Callable[[], None] = lambda: None) -> None:
        """`check` may refuse it. It runs once other programs' edits are taken in, and none can follow."""
        name = uuid.uuid4().hex[:12]
        entry = {"id": name, "slide": self._folder.record.slide.fingerprint, **_encoded(edit)}
        with self._folder.writing():
            self._catch_up()
            check()
            self._write(entry)
            self._ids[edit] = name
            self.edits, self._undone = [*self.edits, edit], []

    def undo(self) -> Edit | None:
        return self._step("undo") if self.edits else None

    def redo(self) -> Edit | None:
        return self._step("redo") if self._undone else None

    def require_same(self, seen: list[Edit]) -> None:
        """For an action that would hide or take back edits which the user has not seen."""
        if self.edits != seen:
            raise AnalysisError(
                f"Another program has changed the corrections of {self._folder.record.slide.name}: "
                "look them over, and try again."
            )

    def _step(self, verb: Literal["undo", "redo"]) -> Edit | None:
        seen = self.edits
        with self._folder.writing():
            self._catch_up()
            self.require_same(seen)
            edits, undone = list(self.edits), list(self._undone)
            source, target = (edits, undone) if verb == "undo" else (undone, edits)
            if not source:
                return None
            target.append(source.pop())
            self._write({verb: self._ids[target[-1]]})
            self.edits, self._undone = edits, undone
            return target[-1]

    def _write(self, entry: dict[str, Any]) -> None:
        self._length = append_entry(self._folder.edits, self._length, json.dumps(entry).encode())
        self.torn = False

    def _catch_up(self) -> None:
        path = self._folder.edits
        if (path.stat().st_size if path.exists() else 0) != self._length:
            self._load()

    def _load(self) -> None:
        """Edits that are known already stay the same objects, so that they need not be applied again."""
        journal = read_journal(self._folder.edits)
        known = {name: edit for edit, name in self._ids.items()}
        try:
            entries = [json.loads(entry) for entry in journal.entries]
            by_name = {entry["id"]: entry for entry in entries if "id" in entry}
            standing, undone = _history(entries)
            new = [name for name in [*standing, *undone] if name not in known]
            found = known | dict(zip(new, _decoded([by_name[name] for name in new]), strict=True))
        except UNPACKING_ERRORS as error:
            raise DamagedError(
                f"{self._folder.edits} holds an edit that this version cannot read."
            ) from error
        self._ids = {edit: name for name, edit in found.items()}
        self.edits, self._undone = [found[name] for name in standing], [found[name] for name in undone]
        self._length, self.torn = journal.length, journal.torn


def _history(entries: list[dict[str, Any]]) -> tuple[list[str], list[str]]:
    """The ids of the edits that stand and of those that can be redone, each with its next one last."""
    standing: list[str] = []
    undone: list[str] = []
    for entry in entries:
        if "id" in entry:
            standing.append(entry["id"])
            undone.clear()
        elif standing[-1:] == [entry.get("undo")]:
            undone.append(standing.pop())
        elif undone[-1:] == [entry.get("redo")]:
            standing.append(undone.pop())
    return standing, undone


def _encoded(edit: Edit) -> dict[str, Any]:
    return {
        "kind": edit.kind,
        "text": edit.text,
        "zone": packed(polygons_of(edit.zone)),
        "regions": packed([region.polygon for region in edit.regions]),
        "marks": [marks_of(region) for region in edit.regions],
    }


def _decoded(entries: list[dict[str, Any]]) -> Iterator[Edit]:
    shapes = [unpacked(*(entry[field] for entry in entries)) for field in ("zone", "regions")]
    for entry, zone, polygons in zip(entries, *shapes, strict=True):
        marked = zip(polygons, _MARKS.validate_python(entry["marks"]), strict=True)
        regions = tuple(Region(part, *marks) for polygon, marks in marked for part in valid_parts(polygon))
        yield Edit(_KIND.validate_python(entry["kind"]), as_area(zone), regions, str(entry["text"]))
