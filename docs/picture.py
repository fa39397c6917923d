"""Draws the README's picture: a run's detections, with no imagery.

usage: python docs/picture.py RUN_FOLDER PICTURE.png
"""

import sys
from pathlib import Path

from geodet.publish.canvas import Canvas
from geodet.publish.folder import RunFolder
from geodet.publish.pictures import draw_detections, encode, with_legend
from geodet.publish.record import PREVIEW_PX

if __name__ == "__main__":
    folder, picture = map(Path, sys.argv[1:])
    run = RunFolder(folder)
    canvas = Canvas(tuple(run.item["bbox"]), PREVIEW_PX)
    draw_detections(canvas, run.layer(), list(run.counts))
    picture.write_bytes(encode(with_legend(canvas, run.counts), ".png"))
