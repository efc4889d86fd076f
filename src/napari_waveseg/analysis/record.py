"""analysis.json: which slide, which model and which settings."""

import json
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from napari_waveseg.annotations.rings import LARGEST_COORDINATE
from napari_waveseg.errors import AnalysisError, DamagedError, SettingsError
from napari_waveseg.files import legible, write_text
from napari_waveseg.models.card import ModelInfo
from napari_waveseg.slides.limits import LONGEST_SIDE
from napari_waveseg.slides.pixel_size import LARGEST_MPP, SMALLEST_MPP
from napari_waveseg.slides.slide import Slide
from napari_waveseg.wavelet.fusion import Fusion

FORMAT_VERSION = 1
RECORD = "analysis.json"
DIAGNOSES = ("Adenocarcinoma", "High-grade adenoma", "Low-grade adenoma", "Carcinoid", "Hyperplastic polyp")
_LARGEST_RECORD = 16 << 20


def _possible_path(text: str) -> str:
    if "\0" in text or len(text) > 4096:
        raise ValueError("no file has such a name")
    return text


_Path = Annotated[str, AfterValidator(_possible_path)]
_Side = Annotated[int, Field(gt=0, le=LONGEST_SIDE)]
_Microns = Annotated[float, Field(ge=SMALLEST_MPP, le=LARGEST_MPP)]
_Offset = Annotated[int, Field(ge=-LARGEST_COORDINATE, le=LARGEST_COORDINATE)]
_Place = Annotated[float, Field(ge=-LARGEST_COORDINATE, le=LARGEST_COORDINATE)]
_Point = tuple[_Place, _Place]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SlideFacts(_Frozen):
    """Enough to export outlines when the slide itself is away."""

    name: _Path
    path: _Path
    fingerprint: str = Field(pattern=r"^[0-9a-f]{1,64}$")
    width: _Side
    height: _Side
    origin: tuple[_Offset, _Offset]
    synthetic: bool

    @classmethod
    def of(cls, slide: Slide) -> "SlideFacts":
        return cls(
            name=legible(slide.name),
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
            raise _refusal(error) from error


class Settings(_Frozen):
    """The fields of a record that the user sets, and that bear on the outlines."""

    pixel_size: tuple[_Microns, _Microns] | None = None
    tuned: dict[str, Fusion] = {}
    """The user's own settings for each model, by its digest. A run's options do not replace them."""
    sizes: Sizes = Sizes()

    @classmethod
    def of(cls, record: "Record") -> Self:
        return cls(pixel_size=record.pixel_size, tuned=record.tuned, sizes=record.sizes)


class Record(Settings):
    format: int = FORMAT_VERSION
    slide: SlideFacts
    placed: bool = False
    """Whether the user chose this folder, rather than it being the slide's own."""
    inherited: Settings | None = None
    """What a placed analysis last found in the slide's own."""
    diverged: bool = False
    """Whether each of those two then had corrections that the other lacked."""
    model: ModelInfo | None = None
    fusion: Fusion = Fusion()
    earlier: dict[str, tuple[ModelInfo, Fusion]] = {}
    """The other models that have run here, by digest, with their last settings."""
    fitted: Fusion | None = None
    """The settings that were last fitted to this slide's reference."""
    classes: tuple[str, ...] = DIAGNOSES
    profiles: tuple[tuple[_Point, _Point], ...] = ()
    inputs: tuple[_Path, ...] = ()
    """The annotation files that were read in, which no export may replace."""

    @model_validator(mode="after")
    def _fusions_suit_their_models(self) -> Self:
        for model, fusion in self._results().values():
            model.checked(fusion)
        return self

    def changed(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    def with_model(self, model: ModelInfo) -> Self:
        """With the user's settings for that model, or else its own. The last model becomes an earlier one."""
        if model == self.model:
            return self
        earlier = {digest: result for digest, result in self._results().items() if digest != model.digest}
        return self.changed(model=model, fusion=self.tuned.get(model.digest, model.fusion()), earlier=earlier)

    def with_fusion(self, model: ModelInfo | None, fusion: Fusion, tuned: bool) -> Self:
        """Settings for that model, which another program may have replaced meanwhile."""
        digest = model and model.digest
        record = self.changed(fusion=fusion) if digest == (self.model and self.model.digest) else self
        return record.changed(tuned=self.tuned | {digest: fusion}) if tuned and digest else record

    def _results(self) -> dict[str, tuple[ModelInfo, Fusion]]:
        return self.earlier | ({self.model.digest: (self.model, self.fusion)} if self.model else {})


def is_analysis(folder: Path) -> bool:
    return (folder / RECORD).is_file()


def read_record(folder: Path) -> Record:
    path = folder / RECORD
    if not path.is_file():
        raise AnalysisError(f"{folder} is not an analysis: it has no {RECORD}.")
    try:
        with path.open("rb") as file:
            stored = json.loads(file.read(_LARGEST_RECORD))
        if stored["format"] > FORMAT_VERSION:
            raise AnalysisError(
                f"{folder.name} has analysis format {stored['format']}: it needs a newer napari-waveseg."
            )
        return Record.model_validate(stored)
    except (ValueError, TypeError, KeyError, RecursionError, SettingsError) as error:
        raise DamagedError(
            f"{path} is damaged: delete that file and segment the slide again, which keeps the corrections."
        ) from error


def write_record(folder: Path, record: Record) -> None:
    """Refuses one that could not be read back."""
    try:
        stored = {"format": record.format} | record.model_dump(warnings=False)
        text = json.dumps(stored, indent=1)  # pydantic's own refuses a path in an old encoding
        Record.model_validate(json.loads(text))
    except ValidationError as error:
        raise _refusal(error) from error
    if len(text) > _LARGEST_RECORD:
        raise AnalysisError(f"{folder / RECORD} would be larger than {_LARGEST_RECORD >> 20} MB.")
    write_text(folder / RECORD, text)


def _refusal(error: ValidationError) -> SettingsError:
    problem = error.errors()[0]
    return SettingsError(f"{problem['loc'][0]}: {problem['msg']}.")
