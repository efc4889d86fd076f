import napari
import pytest
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication
from toys import darkness_model, disc, paint, write_slide

from napari_waveseg.viewer.panel import show_panel

NO_KEY = Qt.KeyboardModifier.NoModifier


class User:
    """Works the panel through Qt's mouse and key events. Places are level-0 pixels."""

    def __init__(self, panel, qtbot):
        self.panel, self.desk, self.viewer, self._qtbot = panel, panel.desk, panel.viewer, qtbot

    def settle(self):
        for _ in range(2):
            self._qtbot.wait(20)
            self.wait_until(lambda: not self.panel.busy)

    def wait_until(self, condition):
        self._qtbot.waitUntil(condition, timeout=180_000)

    def open(self, path):
        self.viewer.open(path, plugin="napari-waveseg")
        self.settle()

    def click(self, button):
        assert button.isEnabled()
        button.click()
        self.settle()

    def press(self, key, modifiers=NO_KEY):
        QTest.keyClick(self.panel.canvas, key, modifiers)
        self.settle()

    def drag(self, *points, button=Qt.MouseButton.LeftButton):
        to_screen = self.panel.camera.to_slide().inverted()[0]
        places, none = [to_screen.map(QPointF(*point)) for point in points], Qt.MouseButton.NoButton
        steps = [(QEvent.Type.MouseButtonPress, places[0], button, button)]
        steps += [(QEvent.Type.MouseMove, place, none, button) for place in places[1:]]
        for kind, place, changed, held in [
            *steps,
            (QEvent.Type.MouseButtonRelease, places[-1], button, none),
        ]:
            QApplication.sendEvent(self.panel.canvas, QMouseEvent(kind, place, place, changed, held, NO_KEY))
            self.panel.marks.repaint()
        self.settle()

    def look_at(self, *bounds):
        self.panel.camera.fly_to(bounds)
        self.screenshot()
        self.settle()

    def screenshot(self):
        self.viewer.screenshot(flash=False)
        self.settle()
        return self.viewer.screenshot(flash=False)[..., :3]

    def shown(self):
        return [region.polygon for region in self.desk.result.regions.all()]

    @property
    def message(self):
        return self.panel.outcome.message.text()


@pytest.fixture
def viewer(qtbot):
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    yield viewer
    viewer.close()


@pytest.fixture
def user(viewer, qtbot, tmp_path, caplog):
    darkness_model().save(tmp_path / "toy.wavemodel")
    panel = show_panel(viewer)
    panel.desk.run.choose_model(str(tmp_path / "toy.wavemodel"))
    yield User(panel, qtbot)
    assert not [record for record in caplog.get_records("call") if record.name.startswith("napari_waveseg")]


@pytest.fixture
def tumour():
    return [disc(700, 700, 400) - disc(700, 700, 120), disc(2300, 1500, 200)]


@pytest.fixture
def slide(tmp_path, tumour):
    return write_slide(tmp_path / "slide.tif", paint(3001, 2003, tumour))


@pytest.fixture
def segmented(user, slide):
    user.open(slide)
    user.click(user.panel.slide.segment)
    return user
