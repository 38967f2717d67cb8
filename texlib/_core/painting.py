"""Tell the classes in a picture that a paint program saved: its paints, less the ground and the soft edges.

A picture is handled as ``colours`` of shape (n, 3), from 0 to 255, and for each pixel its ``place`` among
them, or `CLEAR`.
"""

import numpy as np
from scipy import ndimage

CLEAR = -1

_BRUSH_EDGE = 9  # pixels: the window in which a stroke's full opacity is looked for
_SURROUNDING_AREA, _SURROUNDING_BORDER = 0.75, 0.9  # shares that make a colour of any hue the ground
_NEARLY = 16  # colour levels: shades this close are one paint, in a soft or lossy picture
_DISTINCT = 48  # and two paints must be this far apart there, which is beyond JPEG's ringing
_LEAST_BLENDS = 3  # one or two could be outlines that were drawn on purpose
_ROUNDING = 2  # levels by which the finest JPEG is off
_SMALL_REGION = (
    8  # pixels across: a smaller grey patch between two others is a small region, and no soft edge
)
_FLAT_SIDE, _FLAT_SIDE_IN_JPEG = 5, 17  # a square of one colour that neither a blend nor a JPEG block fills
_RINGING = 8  # pixels from a stroke
_MOST_PAINTS = 255


class UnclearPaint(ValueError):
    """The classes cannot be told for certain."""


def opaque(codes: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Colour codes, with each faded pixel's taken from its stroke, and where a stroke is half opaque."""
    if np.isin(alpha, (0, alpha.max())).all():
        return codes, alpha > 0
    full = ndimage.maximum_filter(alpha, _BRUSH_EDGE)
    return codes[_nearest((alpha == full) & (alpha > 0))], (alpha > 0) & (alpha >= full / 2)


def commonest(places: np.ndarray) -> tuple[int, bool]:
    """The place that most pixels have, and whether it surrounds the others as a canvas does."""
    counts = np.bincount(places.ravel() - CLEAR)
    place = int(counts.argmax()) + CLEAR
    border = np.concatenate([places[[0, -1]], places[:, [0, -1]]], axis=None)
    is_most = counts.max() >= _SURROUNDING_AREA * places.size
    return place, bool(is_most and np.mean(border == place) >= _SURROUNDING_BORDER)


def is_black_or_white(colours: np.ndarray) -> np.ndarray:
    return np.asarray((colours.max(axis=-1) <= _NEARLY) | (colours.min(axis=-1) >= 255 - _NEARLY))


def is_soft(places: np.ndarray, colours: np.ndarray) -> bool:
    """Whether some colours occur mainly between two others, or as faint specks: soft edges, or ringing."""
    if len(colours) < 3:
        return False
    counts = np.bincount(places.ravel() - CLEAR, minlength=len(colours) + 1)[1:]
    between, specks = (
        np.bincount(places[test(places, colours)], minlength=len(colours))
        for test in (_is_between, _is_speck)
    )
    blends = np.flatnonzero(2 * between > counts)
    if len(blends) >= _LEAST_BLENDS and _is_grey(colours):
        boxes = ndimage.find_objects(places - CLEAR)
        blends = np.array(
            [k for k in blends if max(side.stop - side.start for side in boxes[k]) > _SMALL_REGION]
        )
    return len(blends) >= _LEAST_BLENDS or bool(np.any((3 * specks > counts) & (specks > _SMALL_REGION)))


def _is_grey(colours: np.ndarray) -> bool:
    return not np.ptp(colours, axis=1).any()


def _either_side(places: np.ndarray) -> list[tuple[np.ndarray, ...]]:
    """Each pixel's two neighbours across, down, and on either diagonal."""
    padded, (height, width) = np.pad(places, 1, "edge"), places.shape
    return [
        tuple(padded[1 + side * down :, 1 + side * right :][:height, :width] for side in (-1, 1))
        for down, right in ((0, 1), (1, 0), (1, 1), (1, -1))
    ]


def _is_between(places: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Pixels that differ from both neighbours on some line, and lie between those in every channel."""
    result = np.zeros(places.shape, bool)
    for before, after in _either_side(places):
        where = np.nonzero((places != before) & (places != after) & (before != after))
        trio = before[where], places[where], after[where]
        a, b, c = (colours[each] for each in trio)
        is_ramp = ((b - a) * (c - b) >= 0).all(axis=1) & (a != b).any(axis=1) & (b != c).any(axis=1)
        result[where] |= is_ramp & (np.min(trio, axis=0) != CLEAR)
    return result


def _is_speck(places: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Lone pixels that hardly differ from the colour round them. On black they could be labelled points."""
    (left, right), (above, below), *_ = _either_side(places)
    result = (
        (left == right)
        & (left == above)
        & (left == below)
        & (left != places)
        & (np.minimum(left, places) != CLEAR)
    )
    own, around = colours[places[result]], colours[left[result]]
    result[result] = (np.abs(own - around).max(axis=1) <= _ROUNDING) & (around.max(axis=1) > _NEARLY)
    return result


def hardened(places: np.ndarray, colours: np.ndarray, ground: int, is_lossy: bool) -> np.ndarray:
    """Give each pixel the ground, or the paint of the nearest stroke if its colour is closer to that."""
    is_crest = ~_is_between(places, colours) & (places != CLEAR)
    paints = _paints(places, colours, is_crest, ground)
    gaps = np.abs(colours[:, None] - colours[paints]).max(axis=-1)
    paint_of = np.where(gaps.min(axis=1) <= _NEARLY, paints[gaps.argmin(axis=1)], CLEAR)
    is_core = is_crest & (paint_of[places] != CLEAR) & (paint_of[places] != ground)

    side = _FLAT_SIDE_IN_JPEG if is_lossy else _FLAT_SIDE
    is_flat = ndimage.minimum_filter(places, side) == ndimage.maximum_filter(places, side)
    is_stray = is_crest & (paint_of[places] == CLEAR)
    if (
        not is_core.any()
        or (is_flat & (places != CLEAR) & ~np.isin(places, paints)).any()
        or (is_stray & ~ndimage.maximum_filter(is_core, 2 * _RINGING + 1)).any()
    ):
        raise UnclearPaint
    result = paint_of[places[_nearest(is_core)]]
    if ground != CLEAR:
        to_paint, to_ground = (np.square(colours[places] - colours[k]).sum(axis=-1) for k in (result, ground))
        result[to_ground < to_paint] = ground
    if _is_grey(colours):  # greys are numbers, so strokes of 100 and of 110 must not become one class
        strokes = ndimage.label(result != ground)[0]
        errors = (colours[places, 0] - colours[result, 0])[is_core]
        if np.abs(ndimage.median(errors, strokes[is_core], np.unique(strokes[is_core]))).max() > _NEARLY / 4:
            raise UnclearPaint
    return np.where(places == CLEAR, CLEAR, result)


def _paints(places: np.ndarray, colours: np.ndarray, is_crest: np.ndarray, ground: int) -> np.ndarray:
    """The commonest shade of each group that nearly even patches have."""
    pixels = colours[places]
    spread = ndimage.maximum_filter(pixels, (3, 3, 1)) - ndimage.minimum_filter(pixels, (3, 3, 1))
    counts = np.bincount(places[is_crest & (spread.max(axis=-1) <= _NEARLY)], minlength=len(colours))
    paints, left = list[int](), np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    left = left if ground == CLEAR else np.append(ground, left)
    while len(left):
        gaps = np.abs(colours[left] - colours[left[0]]).max(axis=1)
        if ((gaps > _NEARLY) & (gaps < _DISTINCT)).any() or len(paints) > _MOST_PAINTS:
            raise UnclearPaint
        paints.append(left[0])
        left = left[gaps > _NEARLY]
    if not paints:
        raise UnclearPaint
    return np.array(paints)


def _nearest(chosen: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(ndimage.distance_transform_edt(~chosen, return_distances=False, return_indices=True))
