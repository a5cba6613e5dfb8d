"""The operator of a graph that is held in parts. It runs on any `Tasks`, and knows nothing of Dask."""
