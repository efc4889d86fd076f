import re
import subprocess
import sys

import lxml.html
import pytest
import yaml
from manual.pages import PAGES, ROOT

import napari_waveseg


def test_reading_the_manual_asks_no_other_host_for_anything(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-q", "-d", tmp_path], cwd=ROOT, check=True)

    loaded = [
        link
        for page in tmp_path.glob("*.html")
        for element, _, link, _ in lxml.html.parse(page).getroot().iterlinks()
        if element.tag != "a"
    ]
    for sheet in tmp_path.rglob("*.css"):
        loaded += re.findall(r"""(?:url\(|@import) *["']?([^"')]*)""", sheet.read_text("utf-8"))

    assert "images/viewer.jpg" in loaded
    assert [link for link in loaded if re.match("(https?:)?//", link)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_citation_and_the_changelog_name_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))["version"] == napari_waveseg.__version__
    assert f"## {napari_waveseg.__version__}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")
