"""What a user should know about a model."""

from pydantic import BaseModel, ConfigDict

from napari_waveseg.models.recipe import Recipe
from napari_waveseg.wavelet.fusion import Fusion

RESEARCH_ONLY = "For research use only."


class Card(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    organ: str = "organ not stated"
    target: str = "tumour as labelled in its training data"
    not_looked_for: str = ""
    data: str = ""
    credits: tuple[str, ...] = ()
    terms: str = RESEARCH_ONLY
    scores: dict[str, float] = {}
    limits: tuple[str, ...] = ()

    @property
    def scope(self) -> str:
        return f"{self.organ}: {self.target}"

    @property
    def nothing_found(self) -> str:
        """What to say of an empty result."""
        rest = f" Not looked for: {self.not_looked_for}." if self.not_looked_for else ""
        return f"No tumour found ({self.scope}).{rest}"


class ModelInfo(BaseModel):
    """All of a model but its networks; an analysis keeps a copy."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    card: Card
    recipe: Recipe
    digest: str
    """Of the networks and the recipe: two models that share it give the same maps."""
    fusions: tuple[Fusion, ...] = (Fusion(),)
    """The fitted settings of each rule; the first is the default."""

    def fusion(self, rule: str | None = None) -> Fusion:
        for fusion in self.fusions:
            if rule in (None, fusion.rule):
                return fusion
        return Fusion.starting(rule or "wwe")
