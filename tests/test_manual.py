import re
from pathlib import Path

import pytest

from napari_waveseg.annotations.formats import write_annotations
from napari_waveseg.annotations.region import Annotations, Region
from napari_waveseg.slides.synthetic import SyntheticSlide

ROOT = Path(__file__).parents[1]


def test_the_api_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    slide = SyntheticSlide(1536, 1536, seed=3, tissue=0.6, fragments=1)
    slide.write("biopsy.tif")
    write_annotations(
        "truth.geojson", Annotations([Region(gland, source="user") for gland in slide.tumour()])
    )
    Path("cohort.csv").write_text("slide,annotation\nbiopsy.tif,truth.geojson\n")
    for example in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(encoding="utf-8"), re.S
    ):
        exec(example, {})
    assert Path("biopsy.geojson").exists() and Path("profile.svg").exists()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
