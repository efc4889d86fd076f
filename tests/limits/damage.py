"""Seeded damage to a file's bytes: blind, as a disk or a copy does it, or aimed at its structure.

Aimed damage comes with checksums that fit, as the author of a bad file would give them.
"""

import io
import json
import re
import sqlite3
import struct
import tempfile
import zlib
from base64 import b64decode, b64encode
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import tifffile

from napari_waveseg.models.card import ModelInfo
from napari_waveseg.models.model import Model, load_model

NUMBERS = (0, 1, 2, 3, 7, 16, 255, 256, 65535, 65536, 10**6, 2**31 - 1, 2**31, 2**32 - 1)
VALUES = (
    *NUMBERS,
    -1,
    0.5,
    1e-300,
    1e300,
    10**30,
    float("nan"),
    None,
    True,
    "",
    "..",
    "\0",
    "\ud800",
    [],
    {},
)


def damaged(content, random):
    if random.random() < 0.6:
        with suppress(Exception):  # what is already damaged may have no structure left
            return _aimed(content, random)
    return _blind(content, random)


def _blind(content, random):
    data = bytearray(content)
    start = random.randrange(min(len(data), random.choice((64, 1024, len(data)))) + 1)
    stop = start + random.choice((1, 4, 64, 4096))
    match random.randrange(5):
        case 0:
            del data[start:]
        case 1:
            del data[start:stop]
        case 2:
            data[start:stop] = bytes(len(data[start:stop]))
        case 3:
            data[start:stop] = random.randbytes(len(data[start:stop]))
        case 4 if data:
            for _ in range(random.choice((1, 10))):
                data[random.randrange(len(data))] ^= 1 << random.randrange(8)
    return bytes(data)


def _aimed(content, random):
    if content.startswith((b"II", b"MM")) and random.random() < 0.8:
        return _tiff_entry(content, random)
    if content.startswith(b"SQLite"):
        return _database_cell(content, random)
    if content[8:].startswith(b'{"__metadata__"'):
        return _model(content, random)
    if content.startswith((b"{", b"[{")):
        return _json(content, random)
    if re.match(rb"[0-9a-f]{8} {", content):
        return _journal_line(content, random)
    return _number(content, random)


def _number(content, random):
    """Text in a binary file must keep its length."""
    found = random.choice(list(re.finditer(rb'(?<=[=">,; ])[\d.]+', content)))
    number = ascii(random.choice(VALUES)).encode()
    if b"\0" in content:
        number = number.zfill(len(found[0]))[-len(found[0]) :]
    return content[: found.start()] + number + content[found.end() :]


def _json(content, random):
    document = json.loads(content)
    if "checksum" not in document:
        return json.dumps(_json_value(document, random)).encode()
    del document["checksum"]
    checksum = zlib.crc32(json.dumps(_json_value(document, random)).encode())
    return json.dumps({"checksum": checksum, **document}).encode()


def _journal_line(content, random):
    entries = [line[9:] for line in content.splitlines()]
    entries.append(_json(entries.pop(random.randrange(len(entries))), random))
    return b"".join(b"%08x %b\n" % (zlib.crc32(entry), entry) for entry in entries)


def _json_value(document, random):
    places, pending = [], [document]
    while pending:
        owner = pending.pop()
        for key in owner if isinstance(owner, dict) else range(len(owner)):
            places.append((owner, key))
            pending += [owner[key]] * isinstance(owner[key], dict | list)
    (owner, key), (other, other_key) = random.choices(places, k=2)
    if random.random() < 0.15:
        del owner[key]
    elif key == "points" and owner[key]:
        points = np.frombuffer(b64decode(owner[key])).copy()
        points[random.randrange(len(points))] = random.choice((*NUMBERS, -1e300, np.nan))
        owner[key] = b64encode(points).decode()
    else:
        owner[key] = random.choice([*VALUES, *[json.loads(json.dumps(other[other_key]))] * 5])
    return document


def _tiff_entry(content, random):
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        tag = random.choice(random.choice(file.pages[:8]).tags.values())
        fields = (tag.offset, 2), (tag.offset + 2, 2), (tag.offset + 4, 4), *[(tag.valueoffset, 4)] * 5
    at, size = random.choice(fields)
    return content[:at] + struct.pack("<I", random.choice(NUMBERS))[:size] + content[at + size :]


def _database_cell(content, random):
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(content)
        (table,) = random.choice(database.execute("SELECT name FROM sqlite_master WHERE rootpage").fetchall())
        rows = database.execute(f"SELECT rowid, * FROM {table}")
        row, column = random.choice(rows.fetchall()), random.randrange(1, len(rows.description))
        value = row[column]
        if isinstance(value, bytes) and value.startswith(b"{"):
            value = _json(value, random)
        elif isinstance(value, bytes) and random.random() < 0.8:
            value = _blind(value, random)
        else:
            value = random.choice(VALUES)
        with database:
            database.execute(
                f"UPDATE {table} SET {rows.description[column][0]} = ? WHERE rowid = ?", (value, row[0])
            )
        with database:
            checksum = zlib.crc32(b"".join(database.execute("SELECT header, tissue FROM layout").fetchone()))
            database.execute("UPDATE layout SET checksum = ?", (checksum,))
        return database.serialize()


def _model(content, random):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model")).write_bytes(content)
        model = load_model(path)
        info, graph = model.info, model.graph
        if random.random() < 0.3:
            graph = _blind(graph, random)
        else:
            info = ModelInfo.model_validate(_json_value(info.model_dump(mode="json"), random))
        Model.build(info.card, info.recipe, graph, model.weights).updated(fusions=info.fusions).save(path)
        return path.read_bytes()
