"""Trains the grader: its chip networks, and the weights by which their evidence is combined."""
