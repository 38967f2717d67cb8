"""Count codes. An image, a window, a cell and a masked region are all sums over boxes.

Each plane of codes has its own histogram, in the columns ``edges[plane]`` to ``edges[plane + 1]`` of the
result. A code too large for its histogram marks a pixel that is not counted. Counts are int32, or are added
to a contiguous ``out``.
"""

import numpy as np

from .compute import kernel


def count_boxes(
    codes: np.ndarray, edges: np.ndarray, boxes: np.ndarray, out: np.ndarray | None = None
) -> np.ndarray:
    """Counts for each box (image, top, left, height, width), on codes (planes, images, height, width)."""
    counts = np.zeros((len(boxes), edges[-1]), np.int32) if out is None else out.reshape(len(boxes), -1)
    _count(codes, edges, boxes, counts)
    return counts


def count_cells(
    codes: np.ndarray, edges: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray | None = None
) -> np.ndarray:
    """Counts (cell rows, cell columns, bins) between these grid lines, on codes (planes, height, width)."""
    boxes = np.zeros((len(rows) - 1, len(columns) - 1, 5), np.int64)
    boxes[..., 1], boxes[..., 2] = rows[:-1, None], columns[:-1]
    boxes[..., 3], boxes[..., 4] = (rows[1:] - rows[:-1])[:, None], columns[1:] - columns[:-1]
    return count_boxes(codes[:, None], edges, boxes.reshape(-1, 5), out).reshape(*boxes.shape[:2], -1)


@kernel
def _count(codes: np.ndarray, edges: np.ndarray, boxes: np.ndarray, counts: np.ndarray) -> None:
    """counts[box, edges[plane] + code] += 1, for each pixel of each box."""
    for box in range(len(boxes)):
        image, top, left, height, width = boxes[box]
        for plane in range(len(codes)):
            # Unsigned indices spare numba's test for negative ones.
            owner, first = np.uint64(box), np.uint64(edges[plane])
            size = np.uint64(edges[plane + 1]) - first
            for row in range(np.uint64(top), np.uint64(top + height)):
                for column in range(np.uint64(left), np.uint64(left + width)):
                    code = np.uint64(codes[plane, np.uint64(image), row, column])
                    if code < size:
                        counts[owner, first + code] += 1


@kernel
def leave_out(codes: np.ndarray, mask: np.ndarray, size: int) -> None:
    """codes[mask] = size, which a histogram of that size does not count."""
    for i in range(codes.size):
        codes[i] = size if mask[i] else codes[i]
