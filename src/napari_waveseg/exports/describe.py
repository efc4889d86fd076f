"""The facts about a slide, a model or an analysis."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from napari_waveseg.analysis.analysis import Analysis
from napari_waveseg.analysis.location import SUFFIX, is_analysis
from napari_waveseg.exports.tables import summary_row
from napari_waveseg.models.model import is_model, load_model
from napari_waveseg.slides.readers import open_slide


def describe(source: str) -> dict[str, Any]:
    path = Path(source)
    if path.suffix == SUFFIX or is_analysis(path):
        with Analysis.open(path) as analysis:
            facts = analysis.record.slide
            row = summary_row(analysis) | {"mpp": analysis.pixel_size and analysis.pixel_size.mean}
            return {
                "kind": "analysis",
                "width": facts.width,
                "height": facts.height,
                "finished": analysis.finished,
                **row,
            }
    if is_model(source):
        info = load_model(source).info
        return {
            "kind": "model",
            **info.card.model_dump(),
            "mpp": info.recipe.mpp,
            "recipe": info.recipe.name,
            "encoder": info.recipe.encoder,
            "members": info.recipe.members,
            "fusions": [asdict(fusion) for fusion in info.fusions],
            "digest": info.digest,
        }
    with open_slide(path) as slide:
        return {
            "kind": "slide",
            "name": slide.title,
            "width": slide.width,
            "height": slide.height,
            "mpp": slide.mpp,
            "mpp_xy": slide.pixel_size,
            "levels": [[level.box.width, level.box.height] for level in slide.stored],
            "channels": slide.channels,
            "cannot_be_segmented": slide.refusal,
        }


def in_words(facts: dict[str, Any]) -> str:
    lines = []
    for name, value in facts.items():
        if isinstance(value, dict):
            value = [f"{key}: {item}" for key, item in value.items()]
        if isinstance(value, list | tuple) and len(str(value)) > 80:
            lines += [f"{name}:", *(f"  {item}" for item in value)]
        elif name == "mpp" or value not in (None, "", (), []):
            lines.append(f"{name}: {'unknown' if value is None else value}")
    return "\n".join(lines)
