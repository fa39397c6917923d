"""What the web map in `static/` asks for: a collection's totals, zones and ground, and its tiles."""
