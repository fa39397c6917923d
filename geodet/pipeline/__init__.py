"""Plans a run and spreads it over Dask workers."""
