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
from geodet.fetch import files, network
from geodet.hrefs import file_name, is_remote, redact
from geodet.imagery.bands import NotImageryError, band_notes, find_bands
from geodet.imagery.gdal import DAMAGED_FIX, as_href, guard
from geodet.imagery.identity import identify, local_stamp
from geodet.imagery.jpeg import check_precision
from geodet.imagery.opening import break_step, open_whole
from geodet.imagery.overviews import STALE, overviews_agree
from geodet.imagery.parts import files_of
from geodet.imagery.placement import place
from geodet.imagery.sample import Sampler
from geodet.imagery.scene import DateSource, Scene, SceneOptions, Source, Storage
from geodet.imagery.sparse import join_blocks, stored_blocks
from geodet.imagery.tones import KnownTones, find_tones
from geodet.imagery.truncation import is_truncated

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


def describe(source: Source, options: SceneOptions, known: KnownTones | None = None) -> Scene:
    """A scene of any resolution. If its tones are `known` it is not sampled, and otherwise they are added."""
    known = {} if known is None else known
    if not is_remote(source.href):
        path = os.path.abspath(source.href)  # noqa: PTH100 (links keep their names)
        return _describe(replace(source, href=path), options, known, *_local_version(files_of(path)[0]))
    return _describe_remote(source, options, known)


def _describe_remote(source: Source, options: SceneOptions, known: KnownTones) -> Scene:
    """A response that is cut short can pass for a damaged file or for a stale overview, so both are tried again."""
    size, version = files.version(files_of(source.href)[0])
    causes: set[str] = set()
    times_stale = 0
    while True:
        try:
            scene = _describe(source, options, known, size, version)
        except InputError as error:
            # A fault of the file has the same cause each time, and one of the connection rarely has.
            if error.cause in causes or len(causes) == network.RETRIES:
                raise
            causes.add(error.cause)
        else:
            if STALE not in scene.notes or times_stale == network.RETRIES:
                return scene
            times_stale += 1
            break_step(source.href)


def _describe(source: Source, options: SceneOptions, known: KnownTones, size: int | None, version: str) -> Scene:
    href = source.href
    where = redact(href)
    stamp = local_stamp(href)  # Before any pixel is read, so that a later change shows.
    with guard(href, options.untrusted), open_whole(href, options.untrusted) as dataset:
        if size is not None and is_truncated(dataset, href, size):
            raise InputError(where, f"is truncated: it ends after {size:,} bytes", DAMAGED_FIX)
        placement = place(dataset, href, options)
        check_precision(dataset, where)
        blocks = stored_blocks(dataset)
        chosen = options.bands or source.bands
        colour = find_bands(dataset, where, chosen)
        # A GIS writes statistics to .aux.xml, and what matters in that file is in the state already.
        parts = [_part_version(as_href(file)) for file in dataset.files[1:] if not file.endswith(".aux.xml")]
        state = (where, size, version, parts, placement.crs, placement.transform[:6])
        scene_id = identify(dataset, size)
        overviews = dataset.overviews(1)
        is_stale = False
        key = _hash(*state, colour, scene_id, overviews, options.untrusted)
        tones = known.get(key)
        if tones is None:
            sampler = Sampler(dataset, colour, placement, blocks)
            tones = find_tones(sampler)
            if sampler.is_empty:
                raise NotImageryError(where, "has no valid pixels", "Check how it was exported")
            shown = [patch.place for patch in sampler.patches]
            is_stale = bool(overviews) and not overviews_agree(
                dataset, href, options.untrusted, tones.given_to(colour), min(placement.metres), shown
            )
            if not (is_stale or sampler.has_failed):
                known[key] = tones
        colour = tones.given_to(colour)
        notes = [] if chosen else band_notes(dataset, colour)
        notes += tones.notes
        if is_stale:
            overviews = []
            notes.append(STALE)
        storage = Storage(
            block=dataset.block_shapes[0],
            overviews=tuple(overviews),
            sequential=dataset.driver in {"JPEG", "PNG"},
            files=tuple(redact(as_href(file)) for file in dataset.files[1:]),
            untrusted=options.untrusted,
            stamp=stamp,
            stored=None if blocks is None else join_blocks(blocks),
        )
        date, date_source = _find_date(dataset, source, options)
        return Scene(
            **vars(placement),
            href=href,
            name=file_name(href),
            width=dataset.width,
            height=dataset.height,
            colour=colour,
            storage=storage,
            datetime=date,
            datetime_source=date_source,
            licence=source.licence,
            fingerprint=_hash(*state, colour, overviews, date, source.licence),
            scene_id=scene_id,
            notes=tuple(notes),
        )


def _hash(*state: object) -> str:
    return hashlib.sha256(repr(state).encode()).hexdigest()[:32]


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
        return files.version(href) if is_remote(href) else _local_version(href)
    return None


def _find_date(
    dataset: DatasetReader, source: Source, options: SceneOptions
) -> tuple[dt.datetime | None, DateSource | None]:
    if options.datetime:
        return as_utc(options.datetime), "option"
    if source.datetime:
        return as_utc(source.datetime), "stac"
    if tagged := _tagged_date(dataset):
        return as_utc(tagged), "tag"
    return None, None


def _tagged_date(dataset: DatasetReader) -> dt.datetime | None:
    tags = dataset.tags() | dataset.tags(ns="IMAGERY")
    for key in DATE_TAGS:
        with suppress(KeyError, ValueError):
            return dt.datetime.fromisoformat(re.sub(r"^(\d{4})[:/](\d\d)[:/]", r"\1-\2-", tags[key].strip()))
    return None
