"""Turns overlapping boxes from tiles and scenes into one box per building."""
