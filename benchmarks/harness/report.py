"""The results as Markdown."""

from collections.abc import Iterable, Sequence

from benchmarks.figures import Figure
from benchmarks.harness.bars import Bar, bars
from benchmarks.harness.results import Measured, Results
from benchmarks.harness.sections import SECTIONS


def report(results: Results) -> str:
    parts = ["# Benchmarks", results.setting, "## Targets", targets(results)]
    for name, section in SECTIONS.items():
        if measured := results.of(name):
            parts += [f"## {section.title}", _section(measured)]
    costs = ((one.section, one.input, one.started, amount(one.seconds, "s")) for one in results.measured)
    parts += ["## When each was measured", _table(("Section", "Input", "Started", "Took"), costs)]
    return "\n\n".join(parts) + "\n"


def targets(results: Results) -> str:
    rows = ((bar.what, _target(bar), amount(bar.value, bar.unit), bar.verdict) for bar in bars(results))
    return _table(("What", "Target", "Measured", "Result"), rows)


def amount(value: float | None, unit: str) -> str:
    if value is None:
        return "–"
    digits = f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if unit else f"{round(value, 4):g}"
    return digits + unit if unit in ("", "×") else f"{digits} {unit}"


def in_words(figure: Figure) -> str:
    peak = f", {figure.gigabytes:.2f} GB" if figure.gigabytes else ""
    return amount(figure.value, figure.unit) + peak + (f" ({figure.note})" if figure.note else "")


def _target(bar: Bar) -> str:
    return (
        f"at least {amount(bar.least, bar.unit)}"
        if bar.most is None
        else f"at most {amount(bar.most, bar.unit)}"
    )


def _section(measured: Sequence[Measured]) -> str:
    """A column for each input, or a row for each where they outnumber the figures."""
    cells = {
        one.input or "Measured": {figure.what: in_words(figure) for figure in one.figures} for one in measured
    }
    for one in measured:
        if one.failure:
            cells[one.input or "Measured"]["Failed"] = one.failure
    whats = list(dict.fromkeys(what for column in cells.values() for what in column))
    grid = [["", *cells], *([what, *(column.get(what, "") for column in cells.values())] for what in whats)]
    head, *rows = zip(*grid, strict=True) if len(cells) > len(whats) else grid
    return _table(head, rows)


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (head, ["---"] * len(head), *rows)
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)
