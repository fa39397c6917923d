"""Writes run folders: vector files, styles, STAC and the report."""
