"""The peers' own environments. Each holds this package too, for the network and the tissue filter."""

import sys
import tomllib
import venv
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness.process import ROOT, run

OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


@dataclass(frozen=True)
class Environment:
    name: str
    requirements: tuple[str, ...]

    @property
    def module(self) -> str:
        return f"benchmarks.peers.with_{self.name}"

    def python(self, cache: Path) -> Path:
        """Installs whatever has changed since the last time."""
        folder = cache / "environments" / self.name
        python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
        project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        ours = (str(ROOT), project["dependencies"], project["optional-dependencies"]["torch"])
        stamp, wanted = folder / "installed", repr((self.requirements, ours)).encode()
        if not python.exists():
            venv.create(folder, with_pip=True)
        if not stamp.exists() or stamp.read_bytes() != wanted:
            print(f"Installing {self.requirements[0]} in {folder}", flush=True)
            install = ("pip", "install", "--no-compile", "--disable-pip-version-check")
            run([python, "-m", *install, "--editable", ".[torch]", *self.requirements])
            run([python, "-m", self.module, "--help"], OFFLINE)  # compiles what it imports, off the clock
            stamp.write_bytes(wanted)
        return python


MONAI = Environment("monai", ("monai==1.6.2",))
# Its opencv-python and our headless build install the same module, so their versions must agree.
TIATOOLBOX = Environment("tiatoolbox", ("tiatoolbox==2.1.3", "opencv-python-headless<5"))
