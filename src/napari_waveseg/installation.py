"""What this installation has, and how to add what it lacks. Nothing here imports what it looks for."""

import os
import sys
from importlib import metadata, util

_QT_BINDINGS = ("PyQt6", "PySide6", "PyQt5")


def has_qt() -> bool:
    return any(map(util.find_spec, _QT_BINDINGS))


def has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def install_command(extra: str) -> str:
    """Names the extra's own packages, which is right whether we came from a folder, a wheel or git."""
    entries = (entry.partition(";") for entry in metadata.requires("napari-waveseg") or ())
    packages = (f'"{package.strip()}"' for package, _, marker in entries if f"'{extra}'" in marker)
    return " ".join(["pip install", *packages])
