import csv
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from toys import GLASS, paint, write_slide

BAD_SLIDES = {
    "empty.svs": "it is empty",
    "cut.tif": "cut off",
    "missing.svs": "no such file",
    "dapi.tif": "fluorescence",
    "channels.ome.tif": "not a brightfield",
    "blank.tif": "no tissue",
    "photo.png": "pixel size",
    "text.svs": "cannot be opened",
}


@pytest.fixture(autouse=True)
def bad_files(waveseg):
    Path("empty.svs").touch()
    Path("text.svs").write_text("no slide")
    Path("cut.tif").write_bytes(Path("a.tif").read_bytes()[:-300])
    Path("cut.wavemodel").write_bytes(Path("toy").read_bytes()[:-30])
    glow = np.zeros((256, 256, 3), np.uint8)
    glow[100:130, 100:130, 2] = 200
    write_slide("dapi.tif", glow)
    tifffile.imwrite("channels.ome.tif", np.ones((5, 64, 64), np.uint16), metadata={"axes": "CYX"})
    write_slide("blank.tif", np.full((512, 512, 3), GLASS, np.uint8))
    Image.fromarray(paint(64, 64)).save("photo.png")


def test_each_bad_slide_gets_one_line_and_the_others_finish(waveseg):
    answer = waveseg(f"segment {' '.join(BAD_SLIDES)} a.tif --model toy -o out")

    assert answer.status == 1
    for line, (name, cause) in zip(answer.errors, BAD_SLIDES.items(), strict=True):
        assert name in line
        assert cause in line
    with Path("out/summary.csv").open(encoding="utf-8-sig") as file:
        assert [row["status"] for row in csv.DictReader(file)] == ["failed"] * len(BAD_SLIDES) + ["segmented"]
    assert sorted(path.name for path in Path("out").glob("[!.]*")) == [
        "a.geojson",
        "a.waveseg",
        "summary.csv",
    ]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("segment blank.tif --model toy", "blank.tif shows no tissue"),
        ("segment a.tif --model cut.wavemodel", "cut.wavemodel is damaged"),
        ("segment a.tif --model toy --weights 1,2,3", "needs 4 weights"),
        ("segment a.tif --model toy --weights one", "--weights takes numbers"),
        ("segment a.tif --model toy --threshold high", "--threshold"),
        ("segment a.tif --model toy --fusion mean", "no fusion rule 'mean'"),
        ("segment a.tif --model toy --device tpu", "no device 'tpu'"),
        ("segment a.tif --model toy --mpp 0", "pixel size of 0"),
        ("segment a.tif --model toy -o toy", "'toy' is a file"),
        ("segment", "Missing argument"),
        ("sgement", "No such command"),
        ("info empty.svs", "empty.svs cannot be opened: it is empty"),
        ("info cut.wavemodel", "cut.wavemodel is damaged"),
        ("info gone.waveseg", "gone.waveseg is not an analysis"),
        ("export a.tif a.geojson", "a.tif is not fully segmented"),
        ("export a.tif a.docx", "a.docx has no known ending"),
        ("convert gone.xml a.geojson", "gone.xml"),
        ("evaluate gone.csv --model toy", "gone.csv"),
        ("view gone.svs", "gone.svs does not exist"),
    ],
)
def test_a_failure_is_one_line_and_a_status(waveseg, line, words):
    answer = waveseg(line)

    assert answer.status != 0
    assert len(answer.errors) == 1
    assert words in answer.errors[0]
    assert "Unexpected" not in answer.errors[0]
