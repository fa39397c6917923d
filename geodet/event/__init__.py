"""What stands in a collection, and its counts by zone."""
