"""Reads what drones record of a photo or video: how high the camera was, where it pointed, and where it was.

The model for ground-level pictures takes a town seen from above for rubble, so such pictures must be told apart.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from statistics import median
from xml.parsers import expat

STEEPEST = -70
"""In degrees from the horizon. A camera that points further down looks at roofs."""
HIGHEST_M = 30
"""Above the take-off point. Higher up it looks at roofs too, and many drones write 0 for a pitch that they lack."""

_NUMBER = r"([+-]?\d+(?:\.\d+)?)"
_NAMED_POSITION = re.compile(rf"latitude\s*:\s*{_NUMBER}[\s\],\[]*longt?itude\s*:\s*{_NUMBER}")  # Some misspell it.
_GPS = re.compile(rf"(?:GPS|RTK)\s*\(\s*{_NUMBER}\s*,\s*{_NUMBER}\s*(?:,\s*[\d.+-]+(M?))?")
_HEIGHT = re.compile(rf"(?:rel_alt\s*:|BAROMETER\s*:|\bH\s)\s*{_NUMBER}")
_PITCH = re.compile(rf"gb_pitch\s*:\s*{_NUMBER}")


@dataclass(frozen=True)
class Flight:
    pitch: float | None = None
    """Of the camera, in degrees: 0 is level and -90 straight down."""
    height_m: float | None = None
    fixes: tuple[tuple[float, float], ...] = ()
    """Longitudes and latitudes, in order."""

    @property
    def overhead(self) -> str | None:
        """In what way the camera looked down on the ground, if it did."""
        if self.pitch is not None and self.pitch <= STEEPEST:
            return "looking straight down"
        if self.height_m is not None and self.height_m > HIGHEST_M:
            return f"from {self.height_m:.0f} m up"
        return None


def read_xmp(xmp: bytes | str) -> Flight:
    """DJI's and Autel's tags, Parrot's, and those of the `Camera` schema that mapping cameras share."""
    numbers = _xmp_numbers(xmp)
    by_name = {name.rpartition(":")[2]: number for name, number in numbers.items()}
    pitch = by_name.get("GimbalPitchDegree", by_name.get("CameraPitchDegree"))
    if pitch is None and "Camera:Pitch" in numbers:
        pitch = numbers["Camera:Pitch"] - 90  # There 0 is straight down.
    return Flight(pitch, by_name.get("RelativeAltitude", by_name.get("AboveGroundAltitude")))


def subtitle_of(video: Path) -> Path | None:
    """DJI writes the flight's log beside each video, as subtitles."""
    return next((path for path in (video.with_suffix(".SRT"), video.with_suffix(".srt")) if path.is_file()), None)


def read_subtitles(path: Path) -> Flight:
    """With the median pitch and height, since a clip often begins on the ground."""
    text = path.read_text(errors="replace")
    fixes = [(float(longitude), float(latitude)) for latitude, longitude in _NAMED_POSITION.findall(text)]
    for first, second, unit in _GPS.findall(text):
        latitude_first = unit == "M"  # Only the Matrice, which is also alone in writing that unit.
        fixes.append((float(second), float(first)) if latitude_first else (float(first), float(second)))
    return Flight(_median(_PITCH.findall(text)), _median(_HEIGHT.findall(text)), tuple(fixes))


def _median(numbers: list[str]) -> float | None:
    return median(map(float, numbers)) if numbers else None


def _xmp_numbers(xmp: bytes | str) -> dict[str, float]:
    """By their prefixed names. A property may be an attribute or an element, and its number a ratio."""
    texts: dict[str, str] = {}
    open_elements: list[str] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        texts.update(attributes)
        open_elements.append(name)

    def characters(text: str) -> None:
        texts[open_elements[-1]] = text

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = characters
    with suppress(expat.ExpatError):  # Cameras pad the packet with zeros, and what came before them still counts.
        parser.Parse(xmp.strip(), True)

    numbers = {}
    for name, text in texts.items():
        if re.fullmatch(rf"{_NUMBER}(/\d+)?", text.strip()):
            with suppress(ValueError, ZeroDivisionError, OverflowError):
                numbers[name] = float(Fraction(text))
    return numbers
