"""What a model is made of, and how it is trained."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from napari_waveseg.errors import SettingsError
from napari_waveseg.wavelet.haar import BANDS

CELL = 8
"""Working pixels to one map cell: a Haar step of 2, then a decoder that stops at 1/4."""
STRIDE = 64
"""Working pixels to one step of the encoder's deepest feature; windows align to it."""


class Recipe(BaseModel):
    """One compact U-Net++ for each Haar band of the slide's PCA projection."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    mpp: float = Field(0.5, ge=0.05, le=20)
    """The working resolution, to which slides are resampled."""
    members: tuple[str, ...] = BANDS
    encoder: str = Field("tu-mobilenetv4_conv_small", pattern=r"^[\w.-]+$")
    offsets: tuple[float, ...] = (240, 0, 0, 0)
    scales: tuple[float, ...] = (120, 20, 20, 8)
    """With `offsets`, brings each band near unit size. Constants, so a crop and a slide look alike."""
    halo: int = Field(192, ge=0, le=1024, multiple_of=STRIDE)
    """Context read around a window and cropped from its result, in working pixels."""
    steps: int = Field(12000, ge=1)
    patches: tuple[tuple[int, int], ...] = ((448, 12), (448, 12), (704, 6))
    """The (side, batch size) of successive steps. Large patches keep a network from relying on borders."""
    turns: tuple[tuple[int, ...], ...] = ((0, 1), (0, 2), (0,), (0, 3), (0,))
    """Which members learn on successive steps: LL weighs most in the fusion, so it learns on every one."""
    learning_rate: float = 2e-3

    @model_validator(mode="after")
    def _one_member_for_each_band(self) -> Self:
        if self.members != BANDS or not len(self.offsets) == len(self.scales) == len(BANDS):
            raise ValueError("a recipe needs one member, offset and scale for each Haar band")
        return self


RECIPES = {"wavelet": Recipe(name="wavelet")}


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise SettingsError(f"There is no recipe {name!r}; the recipes are {', '.join(RECIPES)}.")
    return RECIPES[name]
