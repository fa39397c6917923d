"""Opens one source and checks it, giving a scene or the reason why it cannot be used."""

import datetime as dt
import hashlib
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rasterio.io import DatasetReader

from geodet.errors import InputError
from geodet.imagery import remote
from geodet.imagery.colour import PATCH, find_colour, has_mask, named_bands
from geodet.imagery.gdal import DAMAGED_FIX, as_href, block_extent, open_dataset, open_raster
from geodet.imagery.hrefs import file_name, is_remote, redact
from geodet.imagery.placement import place
from geodet.imagery.scene import Colour, Scene, SceneOptions, Source, Storage

COARSEST_M = 1.0
"""Beyond this a house is a dozen pixels, and damage cannot be seen."""
ROUNDING = 1.01
"""A pixel of 1 m on a map is a little more or less on the ground."""
DATE_TAGS = ("ACQUISITIONDATETIME", "ACQUISITION_DATE", "EXIF_DateTimeOriginal", "TIFFTAG_DATETIME")
"""Most trusted first: the last may be the day on which the file was written."""


def is_coarse(scene: Scene) -> bool:
    return max(scene.metres) > COARSEST_M * ROUNDING


def too_coarse(scene: Scene) -> InputError:
    cause = f"is too coarse: {max(scene.metres):.2f} m per pixel, where {COARSEST_M:g} m or finer is needed"
    return InputError(scene.location, cause, "Use finer imagery, or insist with --allow-coarse")


def describe(source: Source, options: SceneOptions) -> Scene:
    """A scene of any resolution."""
    if not is_remote(source.href):
        path = os.path.abspath(source.href)  # noqa: PTH100 (links keep their names)
        return _describe(replace(source, href=path), options, *_local_version(path))
    # When a response is cut short, GDAL does not retry, and may silently miss a mask. So ask until two answers agree.
    size, version = remote.version(source.href)
    answers: list[Scene | InputError] = []
    while len(set(map(repr, answers))) == len(answers) <= remote.RETRIES:
        try:
            answers.append(_describe(source, options, size, version))
        except InputError as error:
            answers.append(error)
    if isinstance(answers[-1], InputError):
        raise answers[-1]
    return answers[-1]


def _describe(source: Source, options: SceneOptions, size: int | None, version: str) -> Scene:
    href, where = source.href, redact(source.href)
    with open_raster(href, options.untrusted) as dataset:
        if size is not None and _is_truncated(dataset, size):
            raise InputError(where, f"is truncated: it ends after {size:,} bytes", DAMAGED_FIX)
        placement = place(dataset, href, options)
        colour = find_colour(dataset, where, options.bands or source.bands)
        storage = _storage(dataset, href, options.untrusted)
        dates = {"option": options.datetime, "stac": source.datetime, "tag": _tagged_date(dataset)}
        origin, date = next(((origin, as_utc(date)) for origin, date in dates.items() if date), (None, None))
        # A GIS writes statistics to .aux.xml, and what matters in that file is in the state already.
        others = [_part_version(as_href(file)) for file in dataset.files[1:] if not file.endswith(".aux.xml")]
        state = (where, size, version, others, placement.crs, placement.transform[:6], colour, date, source.licence)
        return Scene(
            **vars(placement),
            href=href,
            name=file_name(href),
            width=dataset.width,
            height=dataset.height,
            colour=colour,
            storage=storage,
            datetime=date,
            datetime_source=origin,  # type: ignore[arg-type]
            licence=source.licence,
            fingerprint=hashlib.sha256(repr(state).encode()).hexdigest()[:32],
            notes=() if options.bands or source.bands else _notes(dataset, colour),
        )


def as_utc(date: dt.datetime) -> dt.datetime:
    """A time without a zone is taken to be UTC."""
    return date.astimezone(dt.UTC) if date.tzinfo else date.replace(tzinfo=dt.UTC)


def _local_version(path: str) -> tuple[int | None, str]:
    try:
        status = Path(path).stat()
    except OSError as error:
        cause = "does not exist" if isinstance(error, FileNotFoundError) else f"cannot be read ({error.strerror})"
        raise InputError(path, cause, "Check the path") from None
    if not status.st_size:
        raise InputError(path, "is empty", DAMAGED_FIX)
    return status.st_size, f"{status.st_mtime_ns}"


def _part_version(href: str) -> object:
    """Of a sidecar or a VRT's source. If that cannot be read, the tiles that need it will fail."""
    with suppress(InputError):
        return remote.version(href) if is_remote(href) else _local_version(href)
    return None


def _is_truncated(dataset: DatasetReader, size: int) -> bool:
    """A truncated TIFF still opens, but its last block then ends beyond the end of the file."""
    if dataset.driver != "GTiff" or not dataset.count:
        return False
    rows, columns = dataset.block_shapes[0]
    levels = [(None, 1), *enumerate(dataset.overviews(1) if len(dataset.files) == 1 else [])]
    for overview, factor in levels:
        column, row = (dataset.width - 1) // factor // columns, (dataset.height - 1) // factor // rows
        if block_extent(dataset, column, row, overview)[1] > size:
            return True
    return False


def _storage(dataset: DatasetReader, href: str, untrusted: bool) -> Storage:
    overviews = dataset.overviews(1)
    if overviews and has_mask(dataset):
        with open_dataset(href, untrusted, len(overviews) - 1) as smallest:
            if _looks_whole(smallest) and not _looks_whole(dataset):
                overviews = []  # They were built before the mask, and would show what it hides.
    return Storage(
        block=dataset.block_shapes[0],
        overviews=tuple(overviews),
        sequential=dataset.driver in {"JPEG", "PNG"},
        files=tuple(redact(as_href(file)) for file in dataset.files[1:]),
        untrusted=untrusted,
    )


def _looks_whole(dataset: DatasetReader) -> bool:
    return dataset.read_masks(1, out_shape=(PATCH, PATCH)).all()


def _tagged_date(dataset: DatasetReader) -> dt.datetime | None:
    tags = dataset.tags() | dataset.tags(ns="IMAGERY")
    for key in DATE_TAGS:
        with suppress(KeyError, ValueError):
            return dt.datetime.fromisoformat(re.sub(r"^(\d{4})[:/](\d\d)[:/]", r"\1-\2-", tags[key].strip()))
    return None


def _notes(dataset: DatasetReader, colour: Colour) -> tuple[str, ...]:
    names = [interpretation.name for interpretation in dataset.colorinterp]
    notes = []
    if not (named_bands(names) or named_bands(dataset.descriptions)):
        notes.append("the bands are unnamed and taken as red, green, blue; correct that with --bands")
    if names[-1] == "alpha" and not colour.alpha:
        notes.append(f"band {dataset.count} is tagged as transparency but holds a picture, so it is ignored")
    return tuple(notes)
