"""Annotated copies of photos and videos."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from geodet.boxes import Boxes, Pixels
from geodet.imagery.video import SAMPLES_PER_SECOND
from geodet.publish.style import colours
from geodet.survey.looks import resized

SIDES = (640, 2560)  # Of an annotated photo: large enough for its labels, small enough to send from the field.
_MILLISECOND = Fraction(1, 1000)


def draw(pixels: Pixels, boxes: Boxes, classes: Sequence[str], scale: float = 1) -> Image.Image:
    image, palette = Image.fromarray(pixels), colours(classes)
    line = max(max(image.size) // 250, 3)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(6 * line)
    boxes = boxes[np.argsort(boxes.score)]  # The surest label lies on top.
    for box, score, label in zip((boxes.xyxy * scale).tolist(), boxes.score, boxes.label, strict=True):
        text, colour = f"{classes[label]} {score:.2f}", palette[classes[label]]
        pen.rectangle(box, outline="black", width=line + line // 2)  # No colour alone stands out on rubble.
        pen.rectangle(box, outline=colour, width=line)
        corner = max(min(box[0], image.width - pen.textlength(text, font)), 0), max(box[1] - 8 * line, 0)
        pen.rectangle(pen.textbbox(corner, text, font, stroke_width=line), fill=colour)
        pen.text(corner, text, "black", font)
    return image


def write_photo(path: Path, pixels: Pixels, boxes: Boxes, classes: Sequence[str]) -> None:
    """The copy has no EXIF tags, so sharing it does not give away the position."""
    side = int(np.clip(max(pixels.shape[:2]), *SIDES))
    draw(resized(pixels, side), boxes, classes, side / max(pixels.shape[:2])).save(path, quality=85)


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[float, Image.Image], None]]:
    """Gives a function that shows a picture from a time on, in an MP4 that browsers play."""
    with av.open(f"file:{path}", "w", container_options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", SAMPLES_PER_SECOND, {"preset": "ultrafast", "crf": "26"})
        stream.pix_fmt, stream.codec_context.time_base = "yuv420p", _MILLISECOND

        def show(seconds: float, image: Image.Image) -> None:
            if not stream.codec_context.is_open:
                stream.width, stream.height = image.size
            frame = av.VideoFrame.from_ndarray(np.asarray(image), "rgb24")
            frame.pts, frame.time_base = int(seconds / _MILLISECOND), _MILLISECOND
            container.mux(stream.encode(frame))

        yield show
        container.mux(stream.encode())
