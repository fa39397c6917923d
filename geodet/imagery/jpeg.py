"""Decodes the blocks of a JPEG-compressed GeoTIFF, the format of NOAA, Maxar and OpenAerialMap.

libjpeg-turbo does this in a third of GDAL's time, straight to interleaved RGB, and reports damage that GDAL lets pass.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import simplejpeg
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geodet.boxes import Pixels
from geodet.errors import InputError
from geodet.imagery import remote
from geodet.imagery.gdal import DAMAGED_FIX, block_extent
from geodet.imagery.hrefs import is_remote, redact, suffix
from geodet.imagery.scene import Scene

GAP_BYTES = 1 << 16
"""Blocks this close are fetched in one request."""


def is_plain_jpeg(dataset: DatasetReader, scene: Scene) -> bool:
    """Whether the blocks are in the scene's own file, and decode to just the pixels that are wanted."""
    return (
        not any(suffix(file) in {".ovr", ".aux"} for file in scene.storage.files)
        and (scene.colour.bands, scene.colour.stretch, scene.colour.nodata) == ((1, 2, 3), None, None)
        and dataset.get_tag_item("COMPRESSION", "IMAGE_STRUCTURE") == "YCbCr JPEG"
        and dataset.get_tag_item("INTERLEAVE", "IMAGE_STRUCTURE") == "PIXEL"
        and dataset.get_tag_item("JPEGTABLES", "TIFF", 1) is not None
        and dataset.block_shapes[0][0] > 1  # GDAL presents one huge strip as single rows.
    )


def read_jpeg(dataset: DatasetReader, href: str, window: Window) -> Pixels:
    """A window that lies within the raster. Blocks that a sparse file leaves out are black."""
    height, width = dataset.block_shapes[0]
    (top, bottom), (left, right) = window.toranges()
    rows, columns = range(top // height, (bottom - 1) // height + 1), range(left // width, (right - 1) // width + 1)
    blocks = sorted((*block_extent(dataset, x, y), x, y) for y, x in product(rows, columns))
    stored = [block for block in blocks if block[0]]
    pixels = (np.empty if stored == blocks else np.zeros)((window.height, window.width, 3), np.uint8)
    tables = bytes.fromhex(dataset.get_tag_item("JPEGTABLES", "TIFF", 1))
    for (_, _, x, y), data in zip(stored, _fetch(href, [block[:2] for block in stored]), strict=True):
        down, across = y * height - top, x * width - left
        target = pixels[max(down, 0) : down + height, max(across, 0) : across + width]
        try:
            # Both are JPEG streams, joined by dropping the end marker of one and the start marker of the other.
            block = simplejpeg.decode_jpeg(tables[:-2] + data[2:], strict=True)
            target[:] = block[max(-down, 0) :, max(-across, 0) :][: target.shape[0], : target.shape[1]]
        except ValueError as error:
            cause = f"is damaged near column {x * width}, row {y * height} ({error})"
            raise InputError(redact(href), cause, DAMAGED_FIX) from None
    return pixels


def _fetch(href: str, extents: list[tuple[int, int]]) -> Iterator[bytes]:
    """The bytes of each (start, stop), which are in order."""
    runs: list[list[tuple[int, int]]] = []
    for extent in extents:
        if not runs or extent[0] > runs[-1][-1][1] + GAP_BYTES:
            runs.append([])
        runs[-1].append(extent)
    for run in runs:
        first, last = run[0][0], run[-1][1]
        data = remote.fetch_range(href, first, last) if is_remote(href) else _read_range(href, first, last)
        yield from (data[start - first : stop - first] for start, stop in run)


def _read_range(path: str, start: int, stop: int) -> bytes:
    with Path(path).open("rb") as file:
        file.seek(start)
        return file.read(stop - start)
