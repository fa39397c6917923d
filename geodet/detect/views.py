"""The old name of `visits`."""

from geodet.detect.visits import Visit as View

__all__ = ["View"]
