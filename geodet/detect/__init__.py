"""A tile's boxes, and one box per building across seams and scenes. Knows nothing of Dask."""
