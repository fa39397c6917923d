"""Checks and decodes the blocks of a JPEG-compressed GeoTIFF, the format of NOAA, Maxar and OpenAerialMap.

libjpeg-turbo reports damage that GDAL lets pass, and decodes in 40% of GDAL's time. But it smooths colour in another
way, so a quarter of its values differ by a level or two from those in any copy that GDAL makes of the file.
"""

import re
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import simplejpeg
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader, MemoryFile
from rasterio.windows import Window

from geodet.boxes import Pixels
from geodet.errors import InputError
from geodet.fetch import files
from geodet.hrefs import is_remote, redact, suffix
from geodet.imagery.gdal import DAMAGED_FIX, block_extent
from geodet.imagery.parts import files_of
from geodet.imagery.scene import Scene

FAST_ABOVE_PIXELS = 100_000_000
"""From this size libjpeg-turbo saves most of a second, and decodes. A smaller scene is only checked by it."""
GAP_BYTES = 1 << 16
"""Blocks this close are fetched in one request."""
SPARE_BYTES = 16
"""Some encoders leave up to this many bytes of any value after a block's last pixel."""
_EXTRANEOUS = re.compile(r"(\d+) extraneous bytes before marker 0xd9")
_END_MARKER = b"\xff\xd9"


def is_plain_jpeg(dataset: DatasetReader, scene: Scene) -> bool:
    """Whether the blocks are 8-bit JPEG, and in the scene's own file."""
    return (
        dataset.get_tag_item("COMPRESSION", "IMAGE_STRUCTURE") == "YCbCr JPEG"
        and dataset.get_tag_item("INTERLEAVE", "IMAGE_STRUCTURE") == "PIXEL"
        and dataset.get_tag_item("JPEGTABLES", "TIFF", 1) is not None
        and dataset.dtypes[0] == "uint8"
        and dataset.block_shapes[0][0] > 1  # GDAL presents one huge strip as single rows.
        and not any(suffix(file) in {".ovr", ".aux"} for file in scene.storage.files)
    )


def read_jpeg(dataset: DatasetReader, scene: Scene, window: Window) -> Pixels | None:
    """A window of a file with plain JPEG blocks; or none, once they are checked, if GDAL had better read it."""
    is_large = scene.width * scene.height > FAST_ABOVE_PIXELS
    wanted_as_stored = scene.colour.bands == (1, 2, 3) and scene.colour.nodata is None
    if wanted_as_stored and is_large:
        return _assemble(_decode_blocks(dataset, scene.href, window, _decode), window)
    if wanted_as_stored and is_remote(scene.href):  # So that each block is fetched once.
        return _assemble(_decode_blocks(dataset, scene.href, window, _decode_as_gdal), window)
    for _ in _decode_blocks(dataset, scene.href, window, _check):
        pass
    return None


def check_precision(dataset: DatasetReader, where: str) -> None:
    """Not every build of GDAL decodes 12-bit JPEG in a TIFF, and one that does not calls the file damaged."""
    is_jpeg = "JPEG" in (dataset.get_tag_item("COMPRESSION", "IMAGE_STRUCTURE") or "")
    if not (dataset.driver == "GTiff" and is_jpeg and dataset.dtypes[0] == "uint16"):
        return
    try:
        dataset.read(1, window=Window(dataset.width // 2, dataset.height // 2, 1, 1))
    except RasterioIOError:
        fix = "Convert it with a GDAL that can, such as QGIS's: gdal_translate -co COMPRESS=DEFLATE"
        raise InputError(where, "is compressed as 12-bit JPEG, which this GDAL cannot decode", fix) from None


def _assemble(blocks: Iterator[tuple[int, int, Pixels]], window: Window) -> Pixels:
    """Blocks that a sparse file leaves out are black."""
    pixels = np.zeros((window.height, window.width, 3), np.uint8)
    for block_left, block_top, block in blocks:
        left = block_left - window.col_off
        top = block_top - window.row_off
        inside = block[max(-top, 0) : window.height - top, max(-left, 0) : window.width - left]
        pixels[max(top, 0) :, max(left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    return pixels


def _decode_blocks(
    dataset: DatasetReader, href: str, window: Window, decode: Callable[[bytes], Pixels]
) -> Iterator[tuple[int, int, Pixels]]:
    """The left, top and pixels of each stored block that meets a window."""
    height, width = dataset.block_shapes[0]
    (top, bottom), (left, right) = window.toranges()
    rows = range(top // height, (bottom - 1) // height + 1)
    columns = range(left // width, (right - 1) // width + 1)
    blocks = sorted((block_extent(dataset, x, y), x * width, y * height) for y, x in product(rows, columns))
    stored = [(extent, x, y) for extent, x, y in blocks if extent[0]]
    tables = bytes.fromhex(dataset.get_tag_item("JPEGTABLES", "TIFF", 1))
    for (_, x, y), data in zip(stored, _fetch(files_of(href)[0], [extent for extent, _, _ in stored]), strict=True):
        try:
            # Both are JPEG streams, joined by dropping the end marker of one and the start marker of the other.
            yield x, y, decode(tables[:-2] + data[2:])
        except ValueError as error:
            raise InputError(redact(href), f"is damaged near column {x}, row {y} ({error})", DAMAGED_FIX) from None


def _check(stream: bytes) -> Pixels:
    """Decoding a block small and grey still reads all of its data."""
    return _decode(stream, colorspace="GRAY", min_factor=8, min_width=1, min_height=1)


def _decode_as_gdal(stream: bytes) -> Pixels:
    _check(stream)
    with MemoryFile(stream) as file, DatasetReader(file.name, ["JPEG"]) as block:
        return np.asarray(cv2.merge(list(block.read())))


def _decode(stream: bytes, **options: Any) -> Pixels:
    try:
        return np.asarray(simplejpeg.decode_jpeg(stream, strict=True, **options))
    except ValueError as error:
        if not _is_padded(stream, str(error)):
            raise
        return np.asarray(simplejpeg.decode_jpeg(stream, strict=False, **options))


def _is_padded(stream: bytes, complaint: str) -> bool:
    """Damage too can end a block early, but what it leaves over is long and varied."""
    extraneous = _EXTRANEOUS.search(complaint)
    if not extraneous:
        return False
    left_over = stream.rpartition(_END_MARKER)[0][-int(extraneous[1]) :]
    return len(left_over) <= SPARE_BYTES or len(set(left_over)) <= 2


def _fetch(href: str, extents: list[tuple[int, int]]) -> Iterator[bytes]:
    """The bytes of each (start, stop), which are in order."""
    runs: list[list[tuple[int, int]]] = []
    for extent in extents:
        if not runs or extent[0] > runs[-1][-1][1] + GAP_BYTES:
            runs.append([])
        runs[-1].append(extent)
    for run in runs:
        first = run[0][0]
        last = run[-1][1]
        data = files.read_range(href, first, last) if is_remote(href) else _read_range(href, first, last)
        yield from (data[start - first : stop - first] for start, stop in run)


def _read_range(path: str, start: int, stop: int) -> bytes:
    with Path(path).open("rb") as file:
        file.seek(start)
        return file.read(stop - start)
