"""The detector's tuned constants. They were chosen on the AITEX fabrics and on magnetic tiles."""

from typing import NamedTuple

from .._core.smoothing import Spacings


class Settings(NamedTuple):
    """Those that a fitted detector's answers depend on, and that it keeps."""

    black_level: float = 0.05  # a logarithm magnifies shadows, so this share of the mean is added first
    darkest: float = 0.6  # or more, if it takes that to lift the shadows to this share of the mean
    spectrum_smoothing: Spacings = (1, 2)  # over neighbouring frequencies
    own_spectrum: float = 0.2  # share of an image's own, which absorbs a slightly stretched or turned weave
    fill_steps: int = 40  # of conjugate gradients, for missing pixels
    short_line: Spacings = (1, 2, 2)  # smoothing along a line
    long_line: Spacings = (4, 8)  # which continues the short one's
    energy_line: Spacings = (1, 2, 4, 8)
    least_typical: float = 1e-3  # a residual's unit is 1, but a drawn or saturated image has no noise at all
    prior_cells: int = 64**2  # from this many, an image's own typical responses outweigh the good images'
    box_core: float = 0.75  # of its peak, what a box holds: wide filters spread a defect far beyond itself
    box_fringe: float = 3.0  # how much likelier than an alarm a part of a defect may be, as a logarithm


FIT_PIXELS = 1 << 24  # of good surface, beyond which a sample is taken
FOLDS = 4  # so that each good tile is read with a spectrum that has not seen it
EDGE_QUANTILE = 0.97  # of a zone's responses, at which its excess over the interior is measured
EDGE_CAUTION = 1.5  # a zone is allowed this many times that excess
LEAST_SPREAD = 0.03  # of a log response's peaks
MISMATCH_SPREAD = 0.1  # wide, since whole spectra differ between rolls more than within one
TAIL = 1.5  # times the root of their number: the highest peaks, to which an exponential tail is fitted
