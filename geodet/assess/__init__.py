"""Footprints, zones and damage grades."""
