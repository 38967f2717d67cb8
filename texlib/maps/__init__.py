"""Texture maps of TIFF files that do not fit in memory. Needs the ``dask`` extra."""
