"""analysis.json: which slide, which model and which settings."""

import json
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from napari_waveseg.errors import AnalysisError, SettingsError
from napari_waveseg.measure.profile import Line
from napari_waveseg.models.card import ModelInfo
from napari_waveseg.slides.slide import Slide
from napari_waveseg.wavelet.fusion import Fusion

FORMAT_VERSION = 1
RECORD = "analysis.json"
DIAGNOSES = ("Adenocarcinoma", "High-grade adenoma", "Low-grade adenoma", "Carcinoid", "Hyperplastic polyp")


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SlideFacts(_Frozen):
    """Enough to export outlines when the slide itself is away."""

    name: str
    path: str
    fingerprint: str
    width: int = Field(gt=0)
    height: int = Field(gt=0)
    origin: tuple[int, int]
    synthetic: bool

    @classmethod
    def of(cls, slide: Slide) -> "SlideFacts":
        return cls(
            name=slide.name,
            path="" if slide.in_memory else str(slide.path.resolve()),
            fingerprint=slide.fingerprint,
            width=slide.width,
            height=slide.height,
            origin=slide.origin,
            synthetic=slide.synthetic,
        )


class Sizes(_Frozen):
    lesion_distance_um: float = Field(default=250.0, ge=0, le=10_000)
    smallest_region_um2: float = Field(default=0.0, ge=0)
    smallest_hole_um2: float = Field(default=0.0, ge=0)

    @classmethod
    def checked(cls, sizes: dict[str, float]) -> "Sizes":
        try:
            return cls.model_validate(sizes)
        except ValidationError as error:
            problem = error.errors()[0]
            raise SettingsError(f"{problem['loc'][0]}: {problem['msg']}.") from error


class Record(_Frozen):
    format: int = FORMAT_VERSION
    slide: SlideFacts
    pixel_size: tuple[float, float] | None = None
    placed: bool = False
    """Whether the user chose this folder, rather than it being the slide's own."""
    model: ModelInfo | None = None
    fusion: Fusion = Fusion()
    earlier: dict[str, tuple[ModelInfo, Fusion]] = {}
    """The other models that have run here, by digest, with their last settings."""
    tuned: dict[str, Fusion] = {}
    """The user's own settings for each model, by its digest. A run's options do not replace them."""
    fitted: Fusion | None = None
    """The settings that were last fitted to this slide's reference."""
    sizes: Sizes = Sizes()
    classes: tuple[str, ...] = DIAGNOSES
    profiles: tuple[Line, ...] = ()
    inputs: tuple[str, ...] = ()
    """The annotation files that were read in, which no export may replace."""


def read_record(folder: Path) -> Record:
    path = folder / RECORD
    if not path.is_file():
        raise AnalysisError(f"{folder} is not an analysis: it has no {RECORD}.")
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT_VERSION:
            raise AnalysisError(
                f"{folder.name} has analysis format {stored['format']}: it needs a newer napari-waveseg."
            )
        return Record.model_validate(stored)
    except (ValueError, TypeError, KeyError, RecursionError, SettingsError) as error:
        raise AnalysisError(f"{path} is damaged.") from error
