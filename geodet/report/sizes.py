"""The sizes of a report's pictures and tables, which the pipeline must know before it reads any pixels."""

PREVIEW_PX = 1400
"""The long side of preview.png. Thumbnails finer than the run's extent over this are wasted."""
INSET_PX = 460
"""Three insets fill the width of preview.png."""
CLOSE_UP_PX = 320
MAX_ROWS = 100
"""The longest table or list. The report says where the rest is."""
