import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from toys import DARK, PALE, darkness_model, paint

from napari_waveseg import load_model
from napari_waveseg.errors import ModelError, SettingsError
from napari_waveseg.models import runtimes
from napari_waveseg.models.inputs import network_input
from napari_waveseg.models.runtimes import open_runtime
from napari_waveseg.slides.synthetic import SyntheticSlide
from napari_waveseg.wavelet.haar import haar
from napari_waveseg.wavelet.projection import project

# torch must stay out of the process that runs the viewer's tests, so all of this runs in another.
WITH_TORCH = """
import sys
from pathlib import Path
import numpy as np
from napari_waveseg import load_model
from napari_waveseg.models.child_runtime import ChildRuntime

folder = Path(sys.argv[1])
runtime = ChildRuntime(load_model(), "cpu", 1)
np.save(folder / "answer.npy", runtime.predict(np.load(folder / "bands.npy")))
print("torch" in sys.modules, flush=True)
sys.stdin.read()
"""


def test_the_cpu_runtime_gives_bytes_by_cell_and_member():
    pixels = paint(128, 64)
    pixels[:, 64:] = DARK
    bands = (haar(project(pixels, (0.5**0.5,) * 2)) - 240) / 120
    with closing(open_runtime(darkness_model(), "cpu")) as runtime:
        answer = runtime.predict(bands[None])

    def by_hand(colour):
        low_band = 2 * (510 - colour[0] - colour[2]) / 2**0.5
        return 255 / (1 + np.exp(-3 * ((low_band - 240) / 120 - 0.18)))

    assert (answer.shape, answer.dtype) == ((1, 8, 16, 4), np.uint8)
    assert np.abs(answer[0, :, :8] - by_hand(PALE)).max() <= 0.5
    assert np.abs(answer[0, :, 8:] - by_hand(DARK)).max() <= 0.5


def test_torch_in_a_child_agrees_with_onnx_and_does_not_outlive_a_killed_parent(tmp_path):
    tissues, recipe = SyntheticSlide(1024, 1024).textures(), load_model().info.recipe
    bands = np.stack([network_input(pixels[:768, :1024], (0.8, 0.6), recipe) for pixels in tissues])
    np.save(tmp_path / "bands.npy", bands)
    with closing(open_runtime(load_model(), "cpu")) as runtime:
        expected = runtime.predict(bands)
    command = [sys.executable, "-c", WITH_TORCH, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:
        imported_torch = parent.stdout.readline().strip()
        parent.kill()
        parent.communicate(timeout=60)  # the pipe closes only when every child has ended

    assert imported_torch == "False"
    in_float, in_eight_bits = np.load(tmp_path / "answer.npy") > 127, expected > 127
    assert 2 * (in_float & in_eight_bits).sum() / (in_float.sum() + in_eight_bits.sum()) > 0.98


def test_an_unknown_device_is_refused():
    with pytest.raises(SettingsError, match="no device 'tpu'"):
        open_runtime(darkness_model(), "tpu")


def test_a_gpu_without_torch_names_the_extra(monkeypatch):
    monkeypatch.setattr(runtimes, "has_torch", lambda: False)
    with pytest.raises(ModelError, match=r"pip install .*\[torch\]"):
        open_runtime(darkness_model(), "cuda")


def test_a_child_that_fails_says_so_in_a_sentence_and_auto_goes_on_with_the_cpu(monkeypatch, tmp_path):
    (tmp_path / "segmentation_models_pytorch.py").touch()
    (tmp_path / "torch.py").write_text("raise OSError('no driver\\nand a long story')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(runtimes, "likely_gpu", lambda: "cuda")

    with pytest.raises(ModelError, match=r"^The cuda device failed \(no driver\)"):
        open_runtime(darkness_model(), "cuda")
    with closing(open_runtime(darkness_model(), "auto")) as runtime:
        assert runtime.predict(np.zeros((1, 4, 32, 32), np.float32)).shape == (1, 8, 8, 4)
