from dataclasses import replace
from pathlib import Path

import pytest
from toys import darkness_model, disc, paint, write_slide


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    """Saved as `toy` in the working folder. Its small windows make a small slide long work."""
    monkeypatch.chdir(tmp_path)
    toy = darkness_model()
    toy = replace(toy, info=toy.info.model_copy(update={"recipe": toy.info.recipe.changed(window=512)}))
    toy.save("toy")
    return toy


@pytest.fixture
def slide():
    """Writes a slide of so many spots, which is a window for each, at a relative path."""

    def write(name, spots=1):
        Path(name).parent.mkdir(exist_ok=True)
        return write_slide(
            Path(name), paint(512 * spots, 256, [disc(500 * n + 99, 99, 50) for n in range(spots)])
        )

    return write
