"""The review screen: its routes, and the pictures that it shows."""
