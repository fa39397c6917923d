"""The sizes of a report's pictures, which the pipeline must know before it reads any pixels."""

PREVIEW_PX = 1400
"""The long side of preview.png. Thumbnails finer than the run's extent over this are wasted."""
CLOSE_UP_PX = 240
