"""Filters as users write them, compiled to SQL for the index and for a report alike."""
