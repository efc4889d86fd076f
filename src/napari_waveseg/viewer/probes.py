"""What `waveseg doctor` tries of Qt and OpenGL. Either may abort the process, so each gets its own."""

from napari_waveseg.errors import WavesegError
from napari_waveseg.installation import has_display


def qt_binding() -> str:
    import qtpy.QtWidgets

    return f"{qtpy.API_NAME}, with Qt {qtpy.QT_VERSION}"


def opengl() -> str:
    if not has_display():
        raise WavesegError("There is no display.")
    from qtpy.QtGui import QGuiApplication, QOffscreenSurface, QOpenGLContext
    from vispy.gloo import gl

    application = QGuiApplication([])
    context, surface = QOpenGLContext(application), QOffscreenSurface()
    surface.create()
    if not (context.create() and context.makeCurrent(surface)):
        raise WavesegError("Qt cannot make an OpenGL context.")
    return f"{gl.glGetParameter(gl.GL_VERSION)} on {gl.glGetParameter(gl.GL_RENDERER)}"
