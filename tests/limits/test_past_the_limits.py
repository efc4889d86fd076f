"""Past a limit, the command line refuses with one line, in a process that has little memory and time."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import toys
from limits import absurd
from limits.absurd import LAUGHS, text
from slides import writers

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory"),
    pytest.mark.xdist_group("limits"),
]

DEEP = "[" * 100_000 + "]" * 100_000
MODULO = (
    '<StructuredAnnotations><XMLAnnotation ID="a" Namespace="modulo"><Value><Modulo>'
    '<ModuloAlongZ Start="0" End="4e9"/></Modulo></Value></XMLAnnotation></StructuredAnnotations>'
)
SLIDES = {
    "wide.tif": (absurd.tiff(ImageWidth=2**31, ImageLength=2**31), "impossible size"),
    "tiles.tif": (absurd.tiff(TileWidth=2**16, TileLength=2**16), "in one piece"),
    "philips.tif": (absurd.tiff(writers.write_philips, TileWidth=2**16, TileLength=2**16), "in one piece"),
    "circle.tif": (absurd.tiff_chain(200, closed=True), "list of images is damaged"),
    "images.tif": (absurd.tiff_chain(100_000, closed=False), "more than 5,000 images"),
    "laughs.ome.tif": (absurd.ome(LAUGHS, inside="&e12;"), "XML entities"),
    "planes.ome.tif": (absurd.ome(planes=2**31), "planes"),
    "count.ome.tif": (absurd.ome(inside='<TiffData PlaneCount="2000000000"/>'), "planes"),
    "modulo.ome.tif": (absurd.ome(after=MODULO), "planes"),
    "wide.png": (absurd.png(2**31 - 1), "impossible size"),
    "bomb.png": (absurd.png(40_000), "in one piece"),
    "deep.png": (absurd.png(18_000, depth=16), "in one piece"),
    "wide.zarr": (absurd.zarr({"shape": [1, 3, 1, 2**31, 2**31]}), "impossible size"),
    "chunks.zarr": (absurd.zarr({"chunks": [1, 3, 1, 2**16, 2**16]}), "in one piece"),
    "dust.zarr": (absurd.zarr({"chunks": [1] * 5}), "tiny chunks"),
    "wide.mrxs": (absurd.mirax("IMAGENUMBER_X=2", "IMAGENUMBER_X=2147483647"), "impossible size"),
    "files.mrxs": (absurd.mirax("FILE_COUNT=1", "FILE_COUNT=2000000000"), "impossible number"),
}
TILES = {
    "jpeg.tif": absurd.huge_tile_streams(7),
    "jpeg2000.tif": absurd.huge_tile_streams(34712),
    "zstd.tif": lambda path: writers.write_encoded(
        path, absurd.PIXELS, lambda tile: absurd.zstd_bomb(), {"Compression": 50000}
    ),
    "zstd.zarr": absurd.zarr({"compressor": {"id": "zstd"}}, absurd.zstd_bomb),
}
ANNOTATIONS = {
    "large.geojson": (absurd.sparse(1100 << 20), "larger than 1,024 MB"),
    "bomb.geojson.gz": (absurd.gzip_bomb, "unpacks to more than"),
    "deep.geojson": (text(DEEP), "nested too deeply"),
    "digits.geojson": (text("[" + "9" * 1_000_000 + "]"), "thousands of digits"),
    "scribble.geojson": (text(absurd.scribble), "crosses itself"),
    "pile.geojson": (text(absurd.pile), "on top of each other"),
    "large.xml": (absurd.sparse(2100 << 20, b"<Annotations>".ljust(1 << 18)), "larger than 2,048 MB"),
    "laughs.xml": (text(f"{LAUGHS}<Annotations>&e12;</Annotations>"), "entities"),
    "deep.xml": (text("<Annotations>" * 100_000 + "</Annotations>" * 100_000), "nested too deeply"),
    "long.xml": (text(lambda: '<Annotations><a b="' + "c" * (5 << 20)), "longer than 4 MB"),
    "bomb.mask.png": (absurd.png(40_000, colour=0), "tiled TIFF"),
    "wide.mask.tif": (absurd.tiff(ImageWidth=2**31, ImageLength=2**31), "impossible size"),
    "noise.mask.tif": (absurd.speckled_mask, "speckled"),
    "corners.mask.tif": (absurd.mask_of_many_corners, "50,000,000 corners"),
}
MANIFESTS = {
    "large.csv": (absurd.sparse(60 << 20), "larger than 50 MB"),
    "lines.csv": (text(lambda: "slide\n" + "a\n" * 3_000_000), "more than 2,000,000 lines"),
    "columns.csv": (text("slide" + "," * 1_000_000), "more than 100,000 characters"),
    "brackets.csv": (text(("(" * 99_000 + "\n") * 40), "no header row"),
    "digits.csv": (text("slide,annotation,mpp\n" + f"a,none,{'1' * 99_000}x\n" * 9), "not a number"),
}
MODELS = {
    "large.wavemodel": (absurd.sparse(5 << 30), "larger than 4,096 MB"),
    "claim.wavemodel": (absurd.sparse(99, (2**62).to_bytes(8, "little")), "damaged"),
    "header.wavemodel": (absurd.sparse(99 << 20, (90 << 20).to_bytes(8, "little")), "header is larger"),
    "deep.wavemodel": (absurd.model_header(DEEP), "damaged"),
    "window.wavemodel": (absurd.model_recipe(window=2**31), "damaged"),
    "loop.wavemodel": (absurd.model_with(absurd.endless_loop), "has a loop"),
    "zeros.wavemodel": (absurd.model_with(absurd.adding_zeros(10**10)), "more than 1 GB"),
}


def analysis_of(write):
    return lambda path: (path.mkdir(), write(path / "analysis.json"))


ANALYSES = {
    "deep.waveseg": (analysis_of(text(DEEP)), "damaged"),
    "large.waveseg": (analysis_of(absurd.sparse(4 << 30)), "damaged"),
}
CASES = {
    name: (command.format(name).split(), *case)
    for command, cases in {
        "info {}": SLIDES | ANALYSES,
        "convert {} out.geojson": ANNOTATIONS,
        "evaluate {} --model toy": MANIFESTS,
        "segment sound.tif --device cpu --model {}": MODELS,
        "segment {} --device cpu --model toy --mpp 0.5 -o tiles": {
            name: (write, "could not be read") for name, write in TILES.items()
        },
    }.items()
    for name, case in cases.items()
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("absurd")
    toys.darkness_model().save(folder / "toy")
    toys.write_slide(folder / "sound.tif", absurd.PIXELS)
    for name, (_, write, _) in CASES.items():
        write(folder / name)
    return folder


@pytest.fixture(scope="module")
def answers(folder):
    """One child does for all, unless a case kills it."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "WAVESEG_HOME": str(folder / "home")}
    found = []
    while len(found) < len(CASES):
        child = subprocess.run(
            [sys.executable, Path(__file__).with_name("capped.py")],
            input=json.dumps([arguments for arguments, _, _ in CASES.values()][len(found) :]),
            capture_output=True,
            text=True,
            cwd=folder,
            env=environment,
        )
        found += map(json.loads, child.stdout.splitlines())
        found += [(child.returncode, child.stderr)] * bool(child.returncode)
    return dict(zip(CASES, found, strict=False))


@pytest.mark.parametrize("name", CASES)
def test_one_line_names_the_limit(answers, name):
    status, errors = answers[name]
    assert (status, errors.count("\n")) == (1, 1), errors
    assert CASES[name][2] in errors
