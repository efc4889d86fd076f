"""One measurement, and how a process hands it to the command that started it."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass

_MARK = "figure "


@dataclass(frozen=True)
class Figure:
    what: str
    value: float | None
    """None where it could not be measured; the note then says why."""
    unit: str = "s"
    note: str = ""
    limit: float | None = None
    """The most that its target allows."""
    gigabytes: float | None = None
    """A whole process's peak memory."""


def emit(what: str, value: float | None, unit: str = "s", note: str = "", limit: float | None = None) -> None:
    figure = Figure(what, None if value is None else float(value), unit, note, limit)
    print(_MARK + json.dumps(asdict(figure), ensure_ascii=False), flush=True)


def emitted(output: str) -> list[Figure]:
    lines = (line.removeprefix(_MARK) for line in output.splitlines() if line.startswith(_MARK))
    return [Figure(**json.loads(line)) for line in lines]


def timed(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    work()
    return clock() - start


def cpu_time(work: Callable[[], object]) -> float:
    return timed(work, time.process_time)
