"""Finds inputs, checks scenes, and reads tiles, photos and video frames."""
