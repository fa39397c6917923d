"""Annotated copies of photos and videos."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from geodet.boxes import Boxes, Pixels
from geodet.classes import Classes
from geodet.imagery.video import SAMPLES_PER_SECOND
from geodet.survey.looks import resized

SIDES = (640, 2560)  # Of an annotated photo: large enough for its labels, small enough to send from the field.
_MILLISECOND = Fraction(1, 1000)


def draw(pixels: Pixels, boxes: Boxes, classes: Classes, scale: float = 1) -> Image.Image:
    image = Image.fromarray(pixels)
    line = max(max(image.size) // 250, 3)
    pen = ImageDraw.Draw(image)
    font = ImageFont.load_default(6 * line)
    boxes = boxes[np.argsort(boxes.score)]  # The surest label lies on top.
    for box, score, label in zip((boxes.xyxy * scale).tolist(), boxes.score, boxes.label, strict=True):
        name = classes.names[label]
        text = f"{name} {score:.2f}"
        colour = classes.colours[name]
        pen.rectangle(box, outline="black", width=line + line // 2)  # No colour alone stands out on rubble.
        pen.rectangle(box, outline=colour, width=line)
        left = min(box[0], image.width - pen.textlength(text, font))
        top = box[1] - 8 * line
        corner = max(left, 0), max(top, 0)
        pen.rectangle(pen.textbbox(corner, text, font, stroke_width=line), fill=colour)
        pen.text(corner, text, "black", font)
    return image


def write_photo(path: Path, pixels: Pixels, boxes: Boxes, classes: Classes) -> None:
    """The copy has no EXIF tags, so sharing it does not give away the position."""
    side = int(np.clip(max(pixels.shape[:2]), *SIDES))
    draw(resized(pixels, side), boxes, classes, side / max(pixels.shape[:2])).save(path, quality=85)


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[float, Image.Image], None]]:
    """Gives a function that shows a picture from a time on, in an MP4 that browsers play."""
    with av.open(f"file:{path}", "w", container_options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", SAMPLES_PER_SECOND, {"preset": "ultrafast", "crf": "26"})
        stream.codec_context.pix_fmt = "yuv420p"
        stream.codec_context.time_base = _MILLISECOND

        def show(seconds: float, image: Image.Image) -> None:
            if not stream.codec_context.is_open:
                stream.codec_context.width, stream.codec_context.height = image.size
            frame = av.VideoFrame.from_ndarray(np.asarray(image), "rgb24")
            frame.pts = int(seconds / _MILLISECOND)
            frame.time_base = _MILLISECOND
            container.mux(stream.encode(frame))

        yield show
        container.mux(stream.encode())
