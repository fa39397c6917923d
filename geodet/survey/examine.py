"""Examines one photo or video, and writes its annotated copy."""

from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from geodet.boxes import Floats
from geodet.errors import InputError
from geodet.imagery import video
from geodet.imagery.photos import read_photo
from geodet.inference.detector import Detector
from geodet.survey.drawing import draw, video_writer, write_photo
from geodet.survey.looks import detect_photo, detect_whole
from geodet.survey.results import Failure, Finding, Observation
from geodet.survey.tracks import Tracker


@dataclass(frozen=True)
class Examiner:
    detector: Detector
    min_score: float | None
    folder: Path
    """The run folder."""
    stop: Event = field(default_factory=Event)
    """Ends the videos under way, so that Ctrl-C does not wait for them."""

    def examine(self, source: str, path: Path, copy: str) -> Observation | Failure:
        """`copy` is the annotated copy's path in the run folder, less its suffix."""
        is_video = path.suffix.lower() in video.SUFFIXES
        examine = self._video if is_video else self._photo
        suffix = ".mp4" if is_video else ".jpg"
        try:
            return examine(source, path, copy + suffix)
        except InputError as error:
            (self.folder / (copy + suffix)).unlink(missing_ok=True)
            return Failure(source=source, cause=error.cause, fix=error.fix)

    def _photo(self, source: str, path: Path, copy: str) -> Observation:
        photo = read_photo(path)
        boxes = detect_photo(self.detector, photo.pixels, self.min_score)
        write_photo(self.folder / copy, photo.pixels, boxes, self.detector.card.legend)
        return Observation(
            source=source,
            kind="photo",
            width=photo.pixels.shape[1],
            height=photo.pixels.shape[0],
            position=photo.position,
            heading=photo.heading,
            taken=photo.taken,
            findings=list(map(self._finding, boxes.label, boxes.score, boxes.xyxy)),
            annotated=copy,
        )

    def _video(self, source: str, path: Path, copy: str) -> Observation:
        tracker = Tracker()
        with video_writer(self.folder / copy) as show, video.open_video(path) as clip:
            for seconds, pixels in clip.samples():
                if self.stop.is_set():
                    raise CancelledError
                boxes = detect_whole(self.detector, pixels, self.min_score)
                tracker.add(seconds, pixels, boxes)
                show(seconds, draw(pixels, boxes, self.detector.card.legend))
        return Observation(
            source=source,
            kind="video",
            width=pixels.shape[1],
            height=pixels.shape[0],
            position=clip.position,
            taken=clip.taken,
            findings=[self._finding(t.label, t.score, t.box, round(t.seconds, 2)) for t in tracker.tracks()],
            annotated=copy,
        )

    def _finding(self, label: int, score: float, box: Floats, seconds: float | None = None) -> Finding:
        name = self.detector.card.classes[label]
        corners = box.astype(float).round(1).tolist()
        return Finding(name=name, score=round(float(score), 4), box=corners, seconds=seconds)
