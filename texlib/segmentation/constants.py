"""The tuned constants of class maps, which `segment` shares. They were chosen on generated mosaics."""

from ..learning.potts import Potts

CELL = 8  # pixels on a side of the cells that codes are counted in
WINDOW = (1,)  # smoothing of the cells' sums, which makes windows about 20 pixels wide

# The discriminant on windows.
SHRINKAGE = 0.3  # equal variance added in all directions, relative to the mean within a class
WINDOW_SAMPLE = 6000  # windows that are enough to find the scatter within classes
CELL_PRIOR = Potts(weight=12.0, clip=4.0, neighbourhoods=((1, 2, 2), (1, 2, 2), (1, 2), (1, 2), (1, 1)))

# The step on pixels. Its neighbourhoods shrink, so that a boundary first moves and then settles.
PIXEL_PRIOR = Potts(
    weight=6.0, clip=3.0, neighbourhoods=((1, 2, 4, 4), (1, 2, 4, 4), (1, 2, 4), (1, 2, 4), (1, 2), (1, 2))
)
POOLED_SHARE = 0.05  # of each class's histogram is that of all classes, or one rare code would leave a speck
# Neighbours' codes repeat each other, so all are discounted. Wide circles straddle a boundary, and say least.
EVIDENCE_WEIGHTS = {
    ("signs", 1): 0.5,
    ("levels", 1): 0.5,
    ("shapes", 1): 0.5,
    ("signs", 2): 0.25,
    ("levels", 2): 0.125,
    ("shapes", 2): 0.125,
    ("brightness-contrast", 0): 0.75,
    ("cross-channel", 0): 0.125,
    ("cross-channel", 1): 0.125,
    ("cross-channel", 2): 0.125,
    ("chroma", 0): 0.75,
}
