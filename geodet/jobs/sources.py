"""What a job may read: an upload, a file under a root, or a copy of a file at a listed URL."""

import math
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from geodet.errors import InputError
from geodet.hrefs import file_name, redact
from geodet.imagery.containers import MOST_PARTS
from geodet.imagery.gdal import open_raster, part_names
from geodet.imagery.parts import with_part
from geodet.jobs import uploads
from geodet.jobs.settings import JobSettings
from geodet.pipeline.status import Progress

MAX_BLOCK_VALUES = 1 << 30  # A block is decoded whole, so a tiny file could otherwise ask for any amount of memory.
_PORTS = {"http": 80, "https": 443}


def is_url(href: str) -> bool:
    return "://" in href


def local_file(href: str, settings: JobSettings) -> Path:
    """The file that an upload's address or a path names. Links and `..` are followed before the path is judged."""
    roots = [uploads.uploads_folder(settings)] if href.startswith(uploads.SCHEME) else settings.roots
    for root in map(Path.resolve, roots):
        with suppress(OSError, ValueError, RuntimeError):
            path = (root / href.removeprefix(uploads.SCHEME)).resolve()
            if path.is_relative_to(root) and path.is_file():
                return path
    # One answer for "missing" and "forbidden", so that it tells nothing of other folders.
    fix = "Upload it, or have its folder made a root"
    raise InputError(href, "is not an upload, or a file under this server's roots", fix)


def check_url(url: str, settings: JobSettings) -> None:
    with suppress(ValueError, KeyError):
        wanted = _parts(url)
        if ".." not in wanted and any(wanted[: len(prefix)] == prefix for prefix in map(_parts, settings.sources)):
            return
    raise InputError(redact(url), "is not under a URL that this server may fetch", "Upload it, or have it allowed")


def _parts(url: str) -> list[object]:
    """Scheme, user, host, port and folders, so that a prefix matches whole names only."""
    split = urlsplit(url)
    folders = unquote(split.path).replace("\\", "/").split("/")
    names = [name.partition(";")[0] if name.startswith("..") else name for name in folders if name]
    return [split.scheme, split.username, split.hostname, split.port or _PORTS[split.scheme], *names]


def download(url: str, settings: JobSettings, progress: Progress) -> Path:
    """Copy a URL to the uploads. GDAL is never given it, because GDAL would follow a redirect anywhere."""
    from geodet.fetch.client import stream_for_stranger

    with uploads.receiving(file_name(url), settings) as incoming:
        for chunk, size in stream_for_stranger(url, lambda hop: check_url(hop, settings)):
            incoming.expect(size)
            incoming.write(chunk)
            progress(f"Downloading: {incoming.file.tell() // 10**7 * 10:,} MB", 0, 0)
        return incoming.keep()


def check_scene(path: Path, settings: JobSettings) -> None:
    """Refuse, from its headers alone, a file that could lead to others or is too large. Each page is a scene."""
    with open_raster(str(path), untrusted=True) as dataset:
        pages = [with_part(str(path), part) for part in part_names(dataset)] or [str(path)]
    if len(pages) > MOST_PARTS:
        raise uploads.TooLargeError(path, f"has over {MOST_PARTS} pages", "Save them as separate files")
    pixels = 0
    for page in pages:
        with open_raster(page, untrusted=True) as dataset:
            pixels += dataset.width * dataset.height
            block_values = math.prod(dataset.block_shapes[0]) * dataset.count
        if block_values > MAX_BLOCK_VALUES:
            raise uploads.TooLargeError(path, "is stored in blocks too large to decode", "Save it as a tiled GeoTIFF")
    if pixels > settings.max_gigapixels * 1e9:
        cause = f"has {pixels:,} pixels, over {settings.max_gigapixels:g} gigapixels"
        raise uploads.TooLargeError(path, cause, "Cut it up, or have the server's limit raised")
