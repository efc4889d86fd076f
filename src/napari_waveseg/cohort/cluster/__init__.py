"""Jobs on dask.distributed, which nothing outside this package imports."""
