"""Draws the README's picture: a run's buildings, with no imagery.

usage: python docs/picture.py RUN_FOLDER PICTURE.png
"""

import sys
from pathlib import Path

from geodet.publish.folder import RunFolder
from geodet.report.canvas import Canvas
from geodet.report.pictures import draw_buildings, encode, with_legend
from geodet.report.sizes import PREVIEW_PX

if __name__ == "__main__":
    folder, picture = map(Path, sys.argv[1:])
    run = RunFolder(folder)
    canvas = Canvas(tuple(run.item["bbox"]), PREVIEW_PX)
    draw_buildings(canvas, run.layer("buildings"), run.classes)
    picture.write_bytes(encode(with_legend(canvas, run.counts, run.classes.colours), ".png"))
