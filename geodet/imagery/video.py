"""Samples upright frames from a video, and reads the position and time in its tags or its flight log."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from geodet.boxes import Pixels
from geodet.errors import InputError
from geodet.imagery.drones import Flight, read_subtitles, subtitle_of
from geodet.imagery.photos import Position, plausible, refuse_overhead

SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".mts"})
SAMPLES_PER_SECOND = 5  # A walking camera shows each spot in several samples, and neighbours overlap enough to align.
MAX_SIDE = 1280  # Frames are examined whole, so more pixels would only make the annotated copy larger.
MAX_SECONDS = 3600
# FFmpeg picks a format by content, and a playlist can name any file or URL.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpegts"}
# Before version 19, PyAV fails on a tag that is not UTF-8 unless it is told otherwise.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_MAX_PIXELS = 8192 * 4320
_MAX_MISSING_SECONDS = 1.0  # A whole video's last frame may end this long before its stated duration.
_ISO_6709 = re.compile(r"([+-]\d{1,2}(?:\.\d*)?)([+-]\d{1,3}(?:\.\d*)?)(?![\d.])")
_COPY_AGAIN = "Copy it from the camera again, or save it as MP4"


class Video:
    def __init__(self, container: InputContainer, path: Path) -> None:
        if not container.streams.video:
            raise InputError(path, "holds no pictures", _COPY_AGAIN)
        self._container = container
        self._path = path
        self._stream = container.streams.video[0]
        self._flight = _read_flight(path)
        refuse_overhead(path, self._flight)
        self._tags = {key.lower(): value for key, value in container.metadata.items()}
        own = self._stream.duration and self._stream.time_base and self._stream.duration * self._stream.time_base
        # The container's duration includes a sound track that runs on after the last picture.
        self._stated = float(own or (0 if container.streams.audio else (container.duration or 0) / av.time_base))
        self._check(self._stated, self._stream.codec_context.width * self._stream.codec_context.height)

    @property
    def position(self) -> Position | None:
        """The middle of a drone's flight, or else where the recording began."""
        fixes = [fix for fix in self._flight.fixes if plausible(*fix)]
        if fixes:
            return fixes[len(fixes) // 2]
        text = self._tags.get("com.apple.quicktime.location.iso6709") or self._tags.get("location", "")
        found = _ISO_6709.match(text)
        return plausible(float(found[2]), float(found[1])) if found else None

    @property
    def taken(self) -> datetime | None:
        """Apple's own tag survives trimming and sharing, which reset the usual one."""
        for key in "com.apple.quicktime.creationdate", "creation_time":
            with suppress(KeyError, ValueError):
                return datetime.fromisoformat(self._tags[key])
        return None

    def samples(self) -> Iterator[tuple[float, Pixels]]:
        """Seconds from the start and pixels, all of one size. Raises if the video breaks off."""
        self._stream.codec_context.thread_type = "AUTO"
        start = None
        size = None
        next_sample = 0
        end = 0.0
        for frame in self._frames():
            time = end if frame.time is None else frame.time
            start = time if start is None else start
            seconds = time - start
            end = seconds + float(frame.duration * (frame.time_base or 0) or 1 / (self._stream.guessed_rate or 25))
            self._check(seconds, frame.width * frame.height)
            sample = int(seconds * SAMPLES_PER_SECOND + 1e-6)
            if sample >= next_sample:
                next_sample = sample + 1
                size = size or self._size(frame)
                pixels = frame.to_ndarray(width=size[0], height=size[1], format="rgb24", interpolation="AREA")
                yield seconds, _upright(np.asarray(pixels, np.uint8), frame)
        if start is None or end < self._stated - _MAX_MISSING_SECONDS:
            raise InputError(self._path, f"breaks off after {end:.1f} of {self._stated:.1f} seconds", _COPY_AGAIN)

    def _frames(self) -> Iterator[av.VideoFrame]:
        with _explained(self._path):
            yield from self._container.decode(self._stream)

    def _size(self, frame: av.VideoFrame) -> tuple[int, int]:
        """With square pixels, and with the even sides that H.264 needs."""
        width = frame.width * float(self._stream.sample_aspect_ratio or 1)
        scale = min(MAX_SIDE / max(width, frame.height), 1)
        return max(round(width * scale / 2), 1) * 2, max(round(frame.height * scale / 2), 1) * 2

    def _check(self, seconds: float, pixels: int) -> None:
        if seconds > MAX_SECONDS or pixels > _MAX_PIXELS:
            cause = f"is longer than {MAX_SECONDS // 60} minutes or larger than 8K"
            raise InputError(self._path, cause, "Cut it into one clip per building, at 8K or less")


@contextmanager
def open_video(path: Path) -> Iterator[Video]:
    with _explained(path):
        container = av.open(f"file:{path}", container_options=_CONTAINERS, **_LENIENT_TAGS)
    with container:
        yield Video(container, path)


def _read_flight(path: Path) -> Flight:
    subtitle = subtitle_of(path)
    try:
        return read_subtitles(subtitle) if subtitle else Flight()
    except OSError as error:
        cause = f"has a flight log that cannot be read ({error.strerror})"
        raise InputError(path, cause, "Copy its .SRT file again") from None


def _upright(pixels: Pixels, frame: av.VideoFrame) -> Pixels:
    """The display matrix mirrors as well as turns, which the frame's `rotation` alone gets upside down."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return np.ascontiguousarray(pixels)
    # Its rows say where a step to the right and a step down are shown.
    right, down = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].tolist()
    if abs(right[1]) > abs(right[0]):
        pixels = pixels.swapaxes(0, 1)
        right, down = down, right
    if right[0] < 0:
        pixels = pixels[:, ::-1]
    if down[1] < 0:
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise InputError(path, f"cannot be read as video ({error.strerror})", _COPY_AGAIN) from None
