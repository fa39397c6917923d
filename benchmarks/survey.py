"""Speed of `geodet survey` on real photos: 800 px frames, video, and 12 MP photos."""

import shutil
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.timing import GEODET, process, seconds
from geodet.imagery.photos import read_photo
from geodet.imagery.video import SAMPLES_PER_SECOND
from geodet.inference.detector import Detector
from geodet.inference.models import find_model
from geodet.survey.drawing import video_writer
from geodet.survey.looks import detect_photo


def measure(work: Path, data: Path, quick: bool) -> dict[str, float]:
    count = 10 if quick else 300
    large = 1 if quick else 10
    paths = sorted(data.glob("ground/test/*.jpg"))[:count]
    pictures = [cv2.resize(read_photo(path).pixels, (800, 600)) for path in paths]
    frames = list(islice(cycle(pictures), count))
    work = work / "survey"
    shutil.rmtree(work, ignore_errors=True)
    for name in ("small", "large"):
        (work / name).mkdir(parents=True)
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(work / f"small/{number}.jpg", quality=90)
    for number in range(large):
        chosen = list(islice(cycle(pictures), number, number + 25))
        wall = np.vstack([np.hstack(chosen[start : start + 5]) for start in range(0, 25, 5)])
        Image.fromarray(wall).save(work / f"large/{number}.jpg", quality=90)
    strip = np.hstack(frames[: count // 10 + 1])
    with video_writer(work / "pan.mp4") as show:
        for number in range(count):
            show(number / SAMPLES_PER_SECOND, Image.fromarray(strip[:, 80 * number : 80 * number + 800]))

    detector = Detector(find_model("la-yolov5-ground"), threads=2)
    detect_photo(detector, frames[0])

    def survey(name: str) -> tuple[float, float]:
        return process([*GEODET, "survey", work / name, "--device", "cpu", "--out", work / "out"])

    large_seconds, large_gb = survey("large")
    return {
        "800 px frames per second, detection": count / seconds(lambda: [detect_photo(detector, f) for f in frames]),
        "800 px photos per second, whole process": count / survey("small")[0],
        "800 px video frames examined per second, whole process": count / survey("pan.mp4")[0],
        "one 800 px photo, whole process (s)": survey("small/0.jpg")[0],
        "12 MP photos per second, whole process": large / large_seconds,
        "12 MP photos, peak (GB)": large_gb,
    }
