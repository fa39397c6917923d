"""Draws an evaluation's precision-recall curves and its reliability."""

import math
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from geodet.evaluation.figures import Evaluation

COLUMNS = 3
PANEL_INCHES = 4
_SQUARE = {"xlim": (0, 1), "ylim": (0, 1.02)}


@matplotlib.rc_context({"text.parse_math": False})  # Class and event names are the user's text.
def draw(evaluation: Evaluation, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _precision_recall(evaluation).savefig(folder / "precision-recall.png")
    _reliability(evaluation).savefig(folder / "reliability.png")


def _precision_recall(evaluation: Evaluation) -> Figure:
    rows = math.ceil(len(evaluation.curves) / COLUMNS)
    columns = min(len(evaluation.curves), COLUMNS)
    figure = Figure((columns * PANEL_INCHES, rows * PANEL_INCHES), layout="constrained")
    colours = {name: f"C{n}" for n, name in enumerate(evaluation.classes)}
    for n, (event, curves) in enumerate(evaluation.curves.items(), 1):
        axes = figure.add_subplot(
            rows, columns, n, title=event or "all", xlabel="recall", ylabel="precision", **_SQUARE
        )
        for name, precision in curves.items():
            label = f"{name} (AP {np.mean(precision):.2f})"
            axes.plot(np.linspace(0, 1, len(precision)), precision, color=colours[name], label=label)
        axes.legend(loc="lower left")
    return figure


def _reliability(evaluation: Evaluation) -> Figure:
    figure = Figure((PANEL_INCHES, PANEL_INCHES), layout="constrained")
    axes = figure.add_subplot(xlabel="mean score", ylabel="precision", **_SQUARE)
    axes.axline((0, 0), slope=1, color="grey", linestyle=":")
    bands = evaluation.reliability
    axes.plot([band.mean_score for band in bands], [band.precision for band in bands], marker="o")
    return figure
