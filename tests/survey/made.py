"""Walls with painted damage, the photos and videos of them, and a runtime that finds the paint."""

import av
import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from geodet.boxes import Boxes

PAINT = {"debris": (255, 0, 255), "collapse": (255, 0, 0), "spalling": (0, 255, 0), "crack": (0, 0, 255)}
CLASSES = list(PAINT)


class PaintRuntime:
    """Stands in for the network, so that what must be found is known exactly whatever the shipped weights."""

    batch_size = 1

    def __init__(self, *_):
        self.score = 0.99

    def __call__(self, images, floor):
        return [Boxes.join([self._patches(image, label) for label in range(len(PAINT))]) for image in images]

    def _patches(self, image, label):
        colour = np.array(PAINT[CLASSES[label]])
        mask = cv2.inRange(image, (colour - 70).clip(0), (colour + 70).clip(0, 255))
        patches = cv2.connectedComponentsWithStats(mask)[2][1:].astype(np.float32)
        xywh = patches[patches[:, 4] > 100, :4]  # Compression leaves specks of paint.
        corners = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
        return Boxes(corners, np.full(len(xywh), self.score, np.float32), np.full(len(xywh), label))


def wall(width=640, height=480, damage=()):
    """Mottled grey, with a patch of paint for each (class, left, top, right, bottom)."""
    noise = np.random.default_rng(0).integers(90, 200, (height // 8 + 1, width // 8 + 1), np.uint8)
    pixels = cv2.cvtColor(cv2.resize(noise, (width, height)), cv2.COLOR_GRAY2RGB)
    for name, left, top, right, bottom in damage:
        pixels[top:bottom, left:right] = PAINT[name]
    return pixels


def gps_tags(longitude, latitude):
    def sexagesimal(degrees):
        minutes, seconds = divmod(abs(degrees) * 3600, 60)
        return (*divmod(minutes, 60), seconds)

    return {
        1: "NS"[int(latitude < 0)],
        2: sexagesimal(latitude),
        3: "EW"[int(longitude < 0)],
        4: sexagesimal(longitude),
    }


def save_photo(path, pixels, gps=None, orientation=1, **options):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    if gps:
        exif[ExifTags.IFD.GPSInfo] = gps
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, exif=exif.tobytes(), **options)
    return path


def save_video(path, frames, rate=10, rotation=0, mirrored=False, **tags):
    options = {"movflags": "faststart+use_metadata_tags"} if path.suffix in (".mp4", ".mov") else {}
    with av.open(path, "w", container_options=options) as container:
        container.metadata.update(tags)
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.set_display_rotation(rotation, hflip=mirrored)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")))
        container.mux(stream.encode())
    return path


def pan(pixels, lefts, width=480):
    return [pixels[:, left : left + width] for left in lefts]
