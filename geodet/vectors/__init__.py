"""The one reader of users' footprints, zones, areas and labels."""
