"""Refusing a cluster whose software differs: it might fail obscurely, or give other outlines."""

from typing import Any

from distributed import Client

from napari_waveseg.errors import ClusterError

_PRODUCT = "napari-waveseg"
_SCHEDULERS: tuple[str, ...] = ("python", "distributed")
_WORKERS = (*_SCHEDULERS, _PRODUCT)


def check_versions(client: Client) -> None:
    found: Any = client.get_versions(packages=[_PRODUCT])
    nodes = [("The scheduler", found["scheduler"], _SCHEDULERS)]
    nodes += [(f"The worker at {address}", theirs, _WORKERS) for address, theirs in found["workers"].items()]
    for node, theirs, packages in nodes:
        for package in packages:
            there, here = (_release(package, side["packages"][package]) for side in (theirs, found["client"]))
            require_same(node, package, there, here)


def require_same(node: str, package: str, there: str | None, here: str | None) -> None:
    if there != here:
        has = f"{package} {there}" if there else f"no {package}"
        raise ClusterError(f"{node} has {has}, but this computer has {here}: install the same on both.")


def _release(package: str, version: str | None) -> str | None:
    return ".".join(version.split(".")[:2]) if version and package == "python" else version
