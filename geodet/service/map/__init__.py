"""What the web map in `static/` asks for: runs, and tiles of buildings, imagery and terrain."""
