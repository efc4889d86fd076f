"""What the commands print."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager


def say(message: str) -> None:
    """At once, so that a log file keeps up with a long run."""
    print(message, flush=True)


def fail(message: str) -> None:
    print(f"waveseg: {message}", file=sys.stderr)


def print_json(content: object) -> None:
    print(json.dumps(content, indent=1))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yields a function of a description and a share from 0 to 1. Draws on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda description, share: None
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        *progress.Progress.get_default_columns()[1:],
    )
    with progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda description, share: bar.update(task, description=description, completed=share)


@contextmanager
def counting(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields a function to call as each item is done."""
    done = iter(range(1, total + 1))
    with progress_bar() as show:
        yield lambda: show(description, next(done) / total)
