from typing import NamedTuple

import pytest
from toys import darkness_model, disc, paint, write_slide

from napari_waveseg.cli import main


class Answer(NamedTuple):
    status: int
    out: str
    errors: list[str]


@pytest.fixture
def waveseg(tmp_path, monkeypatch, capfd):
    """Runs a command line in a folder that holds the model `toy` and the slide `a.tif`."""
    monkeypatch.chdir(tmp_path)
    darkness_model().save("toy")
    write_slide("a.tif", paint(640, 512, [disc(300, 250, 100)]))

    def run(line):
        status = main(line.split())
        out, errors = capfd.readouterr()
        return Answer(status, out, errors.splitlines())

    return run
