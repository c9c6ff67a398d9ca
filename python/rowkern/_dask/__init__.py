"""Dask's collections and clusters. Nothing here is imported until one of them is met."""
