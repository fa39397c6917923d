"""Reads users' labels, and evaluates and fine-tunes models on them."""
