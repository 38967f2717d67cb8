"""Count codes. An image, a window, a cell and a labelled region are all sums over boxes.

Each plane of codes has its own histogram, in the columns ``edges[plane]`` to ``edges[plane + 1]`` of the
result. A code too large for its histogram marks a pixel that is not counted.
"""

import numpy as np

from .compute import BLOCK, kernel, spans


def count_boxes(codes: np.ndarray, edges: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Counts for each box (image, top, left, height, width), on codes (planes, images, height, width)."""
    counts = np.zeros((len(boxes), edges[-1]), np.int32)
    _count(codes, edges, boxes, np.arange(len(boxes)), counts)
    return counts


def count_cells(codes: np.ndarray, edges: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Counts (cell rows, cell columns, bins) between these grid lines, on codes (planes, height, width)."""
    boxes = np.zeros((len(rows) - 1, len(columns) - 1, 5), np.int64)
    boxes[..., 1], boxes[..., 2] = rows[:-1, None], columns[:-1]
    boxes[..., 3], boxes[..., 4] = (rows[1:] - rows[:-1])[:, None], columns[1:] - columns[:-1]
    return count_boxes(codes[:, None], edges, boxes.reshape(-1, 5)).reshape(*boxes.shape[:2], -1)


def count_labels(codes: np.ndarray, edges: np.ndarray, labels: np.ndarray, n_labels: int) -> np.ndarray:
    """Counts for each label from 0, on codes (planes, height, width). Negative labels are left out."""
    counts = np.zeros((n_labels, edges[-1]), np.int32)
    for rows in spans(len(labels), BLOCK // labels.shape[1]):
        _count(
            codes[:, None], edges, *_runs(np.ascontiguousarray(labels[rows], np.int32), rows.start), counts
        )
    return counts


@kernel
def _runs(labels: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """A box for each run of one label along a row, and that label."""
    boxes, owners = np.empty((labels.size, 5), np.int64), np.empty(labels.size, np.int64)
    count, width = 0, labels.shape[1]
    for row in range(len(labels)):
        left = 0
        for right in range(1, width + 1):
            if right == width or labels[row, right] != labels[row, left]:
                boxes[count, 0], boxes[count, 1], boxes[count, 2] = 0, top + row, left
                boxes[count, 3], boxes[count, 4], owners[count] = 1, right - left, labels[row, left]
                count, left = count + 1, right
    return boxes[:count], owners[:count]


@kernel
def _count(
    codes: np.ndarray, edges: np.ndarray, boxes: np.ndarray, owners: np.ndarray, counts: np.ndarray
) -> None:
    """counts[owner, edges[plane] + code] += 1, for each pixel of each box whose owner is not negative."""
    for box in range(len(boxes)):
        image, top, left, height, width = (
            boxes[box, 0],
            boxes[box, 1],
            boxes[box, 2],
            boxes[box, 3],
            boxes[box, 4],
        )
        for plane in range(len(codes) if owners[box] >= 0 else 0):
            # Unsigned indices spare numba's test for negative ones.
            owner, first = np.uint64(owners[box]), np.uint64(edges[plane])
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
