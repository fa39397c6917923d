"""`geodet publish`: keeps a copy of a catalog, or of its zone counts, in a folder or a bucket."""
