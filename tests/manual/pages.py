"""The manual's pages, and the examples in them."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
EXTENDING = ROOT / "docs/extending.md"


class Block(NamedTuple):
    language: str
    title: str
    text: str

    def commands(self):
        """The arguments of each `waveseg` line."""
        lines = self.text.replace("\\\n", " ").splitlines() if self.language in ("sh", "") else []
        return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("waveseg ")]


def blocks(page):
    found = re.findall(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```', page.read_text("utf-8"), re.M | re.S)
    return [Block(*parts) for parts in found]
