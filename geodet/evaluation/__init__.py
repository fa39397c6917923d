"""Measures a model against labels, and calibrates it, on the path that runs take."""
