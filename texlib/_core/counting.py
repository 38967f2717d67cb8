"""Count codes. An image, a window, a cell and a masked region are all sums over boxes.

Each plane of codes has its own histogram, in the columns ``edges[plane]`` to ``edges[plane + 1]`` of the
result. A code too large for its histogram marks a pixel that is not counted. Counts are int32.
"""

import numpy as np

from .compute import kernel


def count_boxes(codes: np.ndarray, edges: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Counts for each box (image, top, left, height, width), on codes (planes, images, height, width)."""
    counts = np.zeros((len(boxes), edges[-1]), np.int32)
    # Unsigned indices spare numba's test for negative ones.
    _count(codes, edges.astype(np.uint64), boxes.astype(np.uint64), counts)
    return counts


def count_cells(codes: np.ndarray, edges: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Counts (cell rows, cell columns, bins) between these grid lines, on codes (planes, height, width)."""
    boxes = np.zeros((len(rows) - 1, len(columns) - 1, 5), np.int64)
    boxes[..., 1], boxes[..., 2] = rows[:-1, None], columns[:-1]
    boxes[..., 3], boxes[..., 4] = (rows[1:] - rows[:-1])[:, None], columns[1:] - columns[:-1]
    return count_boxes(codes[:, None], edges, boxes.reshape(-1, 5)).reshape(*boxes.shape[:2], -1)


@kernel
def _count(codes: np.ndarray, edges: np.ndarray, boxes: np.ndarray, counts: np.ndarray) -> None:
    """counts[box, edges[plane] + code] += 1, for each pixel of each box."""
    for box in range(np.uint64(len(boxes))):
        image, top, left = boxes[box, 0], boxes[box, 1], boxes[box, 2]
        bottom, right = top + boxes[box, 3], left + boxes[box, 4]
        for plane in range(len(codes)):
            first, last = edges[plane], edges[plane + 1]
            for row in range(top, bottom):
                for column in range(left, right):
                    place = first + codes[plane, image, row, column]
                    if place < last:
                        counts[box, place] += 1
