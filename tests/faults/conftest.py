import pytest
from faults.trouble import MODEL, new_slide


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MODEL.save("toy.wavemodel")


@pytest.fixture
def slide(tmp_path):
    return new_slide(tmp_path / "slides/a.tif")
