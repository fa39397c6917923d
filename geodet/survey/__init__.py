"""Finds damage in ground-level photos and video."""
