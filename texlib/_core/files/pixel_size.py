"""The area of a pixel, where a file declares it."""

import re

from .source import Source

_MICRONS = {
    "nm": 1e-3,
    "µm": 1,
    "μm": 1,
    "um": 1,
    r"\u00B5m": 1,
    "micron": 1,
    "microns": 1,
    "mm": 1e3,
    "cm": 1e4,
}
_MILLIMETRES = {"2": 25.4, "3": 10}  # in TIFF's units of resolution: the inch and the centimetre
_SCREENS = {1, 72, 96}  # dots to the inch, which programs write when they know no better


def pixel_area(source: Source) -> tuple[float, str] | None:
    """With its unit. Degrees give none, since their area changes with the latitude."""
    header, description = source.header(), source.description
    if "transform" in header.place:
        crs = header.place.get("crs")
        if not (crs and crs.is_projected):
            return None
        return abs(header.place["transform"].determinant) * crs.linear_units_factor[1] ** 2, "m²"
    if ome := [side for axis in "XY" if (side := _ome_side(description, axis))]:
        return ome[0] * ome[-1], "µm²"
    across, down = (float(header.tags.get(f"TIFFTAG_{axis}RESOLUTION", 0)) for axis in "XY")
    if not across * down > 0:
        return None
    if (imagej := re.search(r"(?m)^unit=(\S+)", description)) and imagej[1] in _MICRONS:
        return _MICRONS[imagej[1]] ** 2 / (across * down), "µm²"
    unit = _MILLIMETRES.get(header.tags.get("TIFFTAG_RESOLUTIONUNIT", "2").split()[0])
    return (
        (unit**2 / (across * down), "mm²") if unit and round(across * 25.4 / unit) not in _SCREENS else None
    )


def _ome_side(description: str, axis: str) -> float:
    """In microns, which are OME's default, or 0."""
    size, unit = (re.search(f'PhysicalSize{axis}{part}="([^"]+)"', description) for part in ("", "Unit"))
    return float(size[1]) * _MICRONS.get(unit[1] if unit else "µm", 0) if size else 0
