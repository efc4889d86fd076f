"""Users' text in figures."""

import unicodedata
from typing import Any

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

_USUAL = "DejaVu Sans"


def literal(text: str) -> dict[str, Any]:
    """Arguments for matplotlib's `text` that show it letter for letter, in any script and with no $maths$.

    A letter that no installed font has is spelt as its code, so that two names never look alike.
    """
    text = unicodedata.normalize("NFC", text)  # matplotlib does not put Korean syllables together
    families, missing = [_USUAL], _lacking(_USUAL, set(text) - {"\n"})
    for family in _installed() if missing else ():
        if (rest := _lacking(family, missing)) != missing:
            families, missing = [*families, family], rest
        if not missing:
            break
    shown = "".join(f"[U+{ord(letter):04X}]" if letter in missing else letter for letter in text)
    return {"s": shown, "fontfamily": families, "parse_math": False, "usetex": False}


def _installed() -> list[str]:
    """Sans-serif first. Last Resort has a placeholder for every letter, and so has none."""
    names = {font.name for font in fontManager.ttflist if font.weight == 400 and font.style == "normal"}
    usable = [name for name in names if "lastresort" not in name.lower().replace(" ", "")]
    return sorted(usable, key=lambda name: ("Sans" not in name, name))


def _lacking(family: str, letters: set[str]) -> set[str]:
    font = get_font(findfont(FontProperties(family=[family])))
    return {letter for letter in letters if not font.get_char_index(ord(letter))}
