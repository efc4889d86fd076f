"""Outline cancer on whole-slide images. For research use only."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that importing the package costs nothing.
_PUBLIC = {
    "open_slide": "slides.readers",
    "load_model": "models.model",
    "segment": "analysis.segment",
    "export": "exports.formats",
    "Analysis": "analysis.analysis",
    "Fusion": "wavelet.fusion",
    "WavesegError": "errors",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
