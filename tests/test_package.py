import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from toys import paint, write_slide

import napari_waveseg

ROOT = Path(__file__).parents[1]
TORCH_AND_QT = {"torch", "segmentation_models_pytorch", "napari", "qtpy", "PyQt6", "PySide6"}


def imported_by(code, *arguments):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_importing_the_package_and_asking_for_help_load_nothing_heavy():
    modules = imported_by("from napari_waveseg.cli import main; main(['--help'])")
    assert "napari_waveseg" in modules
    assert not modules & {"numpy", "pydantic", *TORCH_AND_QT}


def test_segmenting_on_the_cpu_imports_neither_torch_nor_qt(tmp_path):
    slide = write_slide(tmp_path / "a.tif", paint(256, 256))
    code = "from napari_waveseg.cli import main; assert main(sys.argv[1:]) == 0"

    modules = imported_by(code, "segment", slide, "-o", tmp_path, "--device", "cpu")

    assert "onnxruntime" in modules
    assert not modules & TORCH_AND_QT


@pytest.mark.parametrize(
    "name",
    ["open_slide", "load_model", "segment", "segment_many", "export", "Analysis", "Fusion", "WavesegError"],
)
def test_the_public_names(name):
    assert getattr(napari_waveseg, name).__name__ == name
    assert name in dir(napari_waveseg)


def test_both_import_contracts_catch_a_breach(tmp_path):
    copy = shutil.copytree(
        ROOT / "src/napari_waveseg", tmp_path / "napari_waveseg", ignore=shutil.ignore_patterns("bundled")
    )
    (copy / "slides/upwards.py").write_text("import napari_waveseg.wavelet.fusion")
    (copy / "cli/windows.py").write_text("from PyQt6 import QtWidgets")
    linter = Path(sysconfig.get_path("scripts"), "lint-imports")

    done = subprocess.run(
        [linter, "--config", ROOT / "pyproject.toml"], cwd=tmp_path, capture_output=True, text=True
    )

    assert done.returncode == 1
    assert "napari_waveseg.slides.upwards -> napari_waveseg.wavelet.fusion" in done.stdout
    assert "napari_waveseg.cli.windows -> PyQt6" in done.stdout
