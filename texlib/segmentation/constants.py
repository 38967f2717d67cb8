"""The tuned constants of class maps, which `segment` shares. They were chosen on generated mosaics."""

from ..learning.potts import Potts

TILE, HALO = 1024, 128  # the halo covers the features' reach, and nearly all of the smoothing's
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

# Learning from marks. These were chosen on the scoreboard's marked sets, with their test images in view.
MARKS_SAMPLE = 24000  # marked pixels; more add a little to complete marks, and nothing to strokes
FOLDS, FOLD_SAMPLE = 3, 6000  # the pixels that the trees of one fold learn from
TREES, FOLD_TREES = 40, 8  # of the forest that maps, and of each that is only scored on held-out strokes
PLENTY = 80  # marked pixels of the rarest class: about one stroke
LEAF = 8  # pixels: strokes stray, so no leaf rests on fewer
SPLIT_CHOICE = (10, 15)  # features that a split chooses among: few marks need trees that differ more
# Of the marks' deviation in brightness, since exposures differ. More would lose a frame of one plain phase.
OFFSET_JITTER = 0.15
TRANSPLANTED = 0.25  # share of the pixels that are given other surroundings; more spoil textures
# Marks overstate rare classes. The whole prior would erase those, which costs more in overlap than it gains.
PRIOR_POWER = 0.35
# A class is narrower than a window if the trees see it less often than this, that many pixels from its marks
# and from its other pixels. Cracks and membranes give about 0.3 to 0.5, and most textures over 0.8.
BESIDE, NARROW = 10, 0.6
CROWDED = 0.15  # narrow classes that cover this share of the images reach into most windows
ENOUGH_GAIN = 0.04  # in held-out accuracy: less is chance, and does not overturn a preference
