"""Reads users' labels, lays them on their imagery, and cuts them into parts for training."""
