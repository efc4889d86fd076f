"""waveseg doctor"""

from dataclasses import asdict

from napari_waveseg.cli import options
from napari_waveseg.cli.console import print_json, say


def doctor(as_json: options.AsJson = False) -> int:
    """Say what works on this computer, and how to mend the rest.

    Tries the data folder, the readers, the bundled model, Qt, OpenGL, torch and the GPU. Fails only if
    something that segmenting needs is broken.
    """
    from napari_waveseg.doctor.checks import checks
    from napari_waveseg.doctor.examine import examine

    findings = []
    for finding in examine(checks()):
        findings.append(finding)
        if not as_json:
            say(str(finding))
    if as_json:
        print_json([asdict(finding) for finding in findings])
    return int(any(finding.status == "failed" for finding in findings))
