import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import shapely
from manual.pages import EXTENDING, blocks
from toys import dice

import napari_waveseg
from napari_waveseg.annotations.formats import read_annotations

# Training takes long, so of that command only the recipe is looked up.
RUN = """
import json, sys
from napari_waveseg.cli import main
from napari_waveseg.models.recipes import find_recipe
for command in json.loads(sys.argv[1]):
    assert find_recipe(command[-1]).mpp == 1 if command[0] == "train" else main(command) == 0
"""


def patched(source, diff):
    lines = diff.splitlines(keepends=True)
    before = "".join(line[1:] for line in lines if not line.startswith("+"))
    assert source.count(before) == 1
    return source.replace(before, "".join(line[1:] for line in lines))


def outlines(path):
    return [region.polygon for region in read_annotations(path).regions]


def test_a_format_a_rule_and_a_recipe_are_added_as_the_manual_says(examples_folder, tmp_path):
    package = shutil.copytree(Path(napari_waveseg.__file__).parent, tmp_path / "source/napari_waveseg")
    shutil.copy("colon.wavemodel", package / "models/bundled")
    for block in blocks(EXTENDING):
        if block.title:
            path = package / block.title
            text = patched(path.read_text("utf-8"), block.text) if block.language == "diff" else block.text
            path.write_text(text, "utf-8")
    commands = [command for block in blocks(EXTENDING) for command in block.commands()]

    subprocess.run(
        [sys.executable, "-c", RUN, json.dumps(commands)],
        env=os.environ | {"PYTHONPATH": str(package.parent), "COVERAGE_PROCESS_CONFIG": ""},
        check=True,
    )

    for made in ("field", "slide"):
        assert dice(outlines(f"waveseg-results/{made}.geojson"), outlines("0.geojson")) > 0.97
    assert dice(outlines("outline.geojson"), [shapely.from_wkt(Path("outline.wkt").read_text())]) > 0.999
