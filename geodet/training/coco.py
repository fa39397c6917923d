"""Moved to `geodet.labels`."""

from geodet.labels.coco import read_coco
from geodet.labels.labelled import LabelledImage, LabelledSet, stack

__all__ = ["LabelledImage", "LabelledSet", "read_coco", "stack"]
