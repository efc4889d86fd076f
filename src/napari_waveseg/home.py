"""The user's own data folder."""

import os
from pathlib import Path

import platformdirs


def home(*parts: str) -> Path:
    """A place under WAVESEG_HOME, or under the system's usual folder for application data."""
    return Path(os.environ.get("WAVESEG_HOME") or platformdirs.user_data_dir("napari-waveseg"), *parts)
