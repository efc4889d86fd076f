"""Small files that claim, or unpack to, far more than any real one."""

import gzip
import json
import struct
import zlib

import imagecodecs
import numpy as np
import safetensors.numpy
import tifffile
import toys
from onnx import TensorProto, helper, load_from_string, numpy_helper
from slides import writers

from napari_waveseg.models.model import Model

PIXELS = writers.tissue(128, 64)
LAUGHS = '<!DOCTYPE a [<!ENTITY e0 "ha">{}]>'.format(
    "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(12))
)


def text(content):
    return lambda path: path.write_text(content() if callable(content) else content, encoding="utf-8")


def sparse(size, start=b""):
    def write(path):
        with path.open("wb") as file:
            file.write(start)
            file.truncate(size)

    return write


def gzip_bomb(path):
    """4 GB of spaces."""
    path.write_bytes(gzip.compress(b" " * (4 << 20)) * 1024)


def png(side, depth=8, colour=2):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBB3x", side, side, depth, colour))
    return lambda path: path.write_bytes(
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(bytes(999)))
    )


def tiff(write=writers.write_pyramid, **tags):
    return lambda path: writers.retag(write(path, PIXELS), **tags)


def tiff_chain(length, closed):
    """Empty images, each linking to the next."""
    links = [8 + 6 * number for number in range(1, length)] + [8 * closed]
    return lambda path: path.write_bytes(
        b"II*\0\x08\0\0\0" + b"".join(struct.pack("<HI", 0, link) for link in links)
    )


def ome(start="", planes=1, inside="<TiffData/>", after=""):
    sizes = f'SizeX="128" SizeY="64" SizeC="1" SizeZ="{planes}" SizeT="1"'
    image = f'<Image><Pixels DimensionOrder="XYCZT" {sizes}>{inside}</Pixels></Image>'
    description = f"{start}<OME>{after}{image}</OME>"
    return lambda path: tifffile.imwrite(path, PIXELS[..., 0], description=description, metadata=None)


def huge_tile_streams(compression):
    """Each tile of 64 pixels a side holds a stream of 60,000."""

    def encode(tile):
        if compression == 7:
            stream = bytearray(writers.jpeg(tile))
            struct.pack_into(">HH", stream, stream.index(b"\xff\xc0") + 5, 60_000, 60_000)
        else:
            stream = bytearray(imagecodecs.jpeg2k_encode(tile, codecformat="j2k"))
            struct.pack_into(">II8xII", stream, 8, *[60_000] * 4)
        return bytes(stream)

    return lambda path: writers.write_encoded(path, PIXELS, encode, {"Compression": compression})


def zarr(level=None, chunk=None, path_of_level="s1"):
    def write(path):
        writers.write_ome_zarr(path, PIXELS, "0.4")
        array = path / "s1" / ".zarray"
        array.write_text(json.dumps(json.loads(array.read_text()) | (level or {})))
        attributes = path / ".zattrs"
        attributes.write_text(attributes.read_text().replace('"s1"', json.dumps(path_of_level)))
        if chunk:
            (path / "s1" / "0.0.0.0.0").write_bytes(chunk())

    return write


def zstd_bomb():
    """4 GB of zeros."""
    return bytes(imagecodecs.zstd_encode(bytes(4 << 20))) * 1024


def mirax(old, new):
    def write(path):
        settings = writers.write_mirax(path, PIXELS).with_suffix("") / "Slidedat.ini"
        settings.write_text(settings.read_text().replace(old, new))

    return write


def speckled_mask(path):
    tile = np.random.default_rng(0).integers(2, size=(1024, 1024), dtype=np.uint8)
    _repeated(path, tile, 4)


def mask_of_many_corners(path):
    """Squares of four pixels a side."""
    _repeated(path, np.tile(np.pad(np.ones((4, 4), np.uint8), 1), (176, 176)), 21)


def _repeated(path, tile, across):
    tiles = iter([zlib.compress(tile.tobytes())] * across**2)
    shape = (across * len(tile),) * 2
    tifffile.imwrite(path, tiles, shape=shape, dtype=np.uint8, tile=tile.shape, compression="zlib")


def scribble():
    return json.dumps(
        {"type": "Polygon", "coordinates": [(np.random.default_rng(0).random((20_000, 2)) * 999).tolist()]}
    )


def pile():
    return json.dumps({"type": "MultiPolygon", "coordinates": [[[[0, 0], [9, 0], [0, 9]]]] * 30_000})


def model_header(info):
    header = {"waveseg_format": "1", "info": info}
    return lambda path: path.write_bytes(safetensors.numpy.save({"onnx": np.zeros(1, np.uint8)}, header))


def model_recipe(**fields):
    info = toys.darkness_model().info.model_dump(mode="json")
    return model_header(json.dumps(info | {"recipe": info["recipe"] | fields}))


def model_with(change):
    """The toy model, whose ONNX graph `change` has altered, under a checksum that fits."""

    def write(path):
        toy = toys.darkness_model()
        change((onnx := load_from_string(toy.graph)).graph)
        Model.build(toy.info.card, toy.info.recipe, onnx.SerializeToString(), {}).save(path)

    return write


def adding_zeros(count):
    def change(graph):
        graph.initializer.append(numpy_helper.from_array(np.array([count]), "count"))
        graph.node[-1].output[0] = "plain"
        graph.node.extend(
            [
                helper.make_node("ConstantOfShape", ["count"], ["zeros"]),
                helper.make_node("ReduceSum", ["zeros"], ["zero"]),
                helper.make_node("Add", ["plain", "zero"], ["probabilities"]),
            ]
        )

    return change


def endless_loop(graph):
    def flag(name):
        return helper.make_tensor_value_info(name, TensorProto.BOOL, [])

    turn = helper.make_tensor_value_info("turn", TensorProto.INT64, [])
    nodes = [helper.make_node("Identity", ["go"], [name]) for name in ("on", "each")]
    body = helper.make_graph(nodes, "body", [turn, flag("go")], [flag("on"), flag("each")])
    graph.initializer.append(numpy_helper.from_array(np.array(True), "yes"))
    graph.node.append(helper.make_node("Loop", ["", "yes"], ["all"], body=body))
