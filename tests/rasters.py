"""GeoTIFFs for tests."""

import warnings

import numpy as np
import rasterio

PLACE = rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)


def save(path, *bands, driver="GTiff", mask=None, declare=(), **options):
    """``declare`` sets attributes of the file, such as ``descriptions``."""
    options = {"crs": "EPSG:32633", "transform": PLACE} | options
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(
            path, "w", driver, *bands[0].shape[::-1], len(bands), dtype=bands[0].dtype, **options
        ) as file,
    ):
        for name, value in dict(declare).items():
            setattr(file, name, value)
        file.write(np.stack(bands))
        if mask is not None:
            file.write_mask(~mask)
    return path
