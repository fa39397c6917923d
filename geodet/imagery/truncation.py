"""Tells whether a TIFF ends too soon. GDAL opens such a file, and passes over the pages and masks that it lacks."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

from rasterio.io import DatasetReader

from geodet.fetch.files import open_file
from geodet.imagery.gdal import block_extent
from geodet.imagery.parts import files_of

_BIG_TIFF = 43
_VALUE_BYTES = {3: 2, 4: 4, 12: 8, 16: 8}
"""By TIFF type: short, long, double and 64-bit long. Any other takes at least one."""


def is_truncated(dataset: DatasetReader, href: str, size: int) -> bool:
    if dataset.driver != "GTiff" or not dataset.count:
        return False
    if any(stop > size for stop in _ends_of_last_blocks(dataset)):
        return True
    if files_of(href) != [href]:  # A later page, whose directory GDAL has read.
        return False
    with open_file(href, size) as file:
        try:
            return any(stop > size for stop in _ends_of_tags(file))
        except (struct.error, OverflowError):  # A directory is cut or missing.
            return True


def _ends_of_last_blocks(dataset: DatasetReader) -> Iterator[int]:
    block_height, block_width = dataset.block_shapes[0]
    has_sidecars = len(dataset.files) > 1  # The overviews may then be in another file.
    factors = [] if has_sidecars else dataset.overviews(1)
    for overview, factor in [(None, 1), *enumerate(factors)]:
        last_column = (dataset.width - 1) // factor // block_width
        last_row = (dataset.height - 1) // factor // block_height
        yield block_extent(dataset, last_column, last_row, overview)[1]


def _ends_of_tags(file: BinaryIO) -> Iterator[int]:
    """Where each tag's values end, in every directory of the chain. No library tells a cut chain from a whole one."""
    order = "<" if file.read(2) == b"II" else ">"

    def read(layout: str) -> tuple[int, ...]:
        return struct.unpack(order + layout, file.read(struct.calcsize(order + layout)))

    is_big = read("H") == (_BIG_TIFF,)
    offset = "Q" if is_big else "I"
    (directory,) = read("4xQ" if is_big else "I")
    seen = {0}
    while directory not in seen:
        seen.add(directory)
        file.seek(directory)
        (tags,) = read("Q" if is_big else "H")
        for _ in range(tags):
            _, kind, count, start = read(f"HH{offset}{offset}")
            length = count * _VALUE_BYTES.get(kind, 1)
            if length > struct.calcsize(offset):  # Or else the tag holds its values itself.
                yield start + length
        (directory,) = read(offset)
