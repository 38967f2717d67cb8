"""Charts and pictures in one colour-blind-safe style. Each function returns a `Plot`."""

from .charts import confusions, curves, heatmaps, intervals, scores, stems
from .figure import Plot
from .pictures import gallery, mistakes, numbers, outline, overlay

__all__ = [
    "Plot",
    "confusions",
    "curves",
    "gallery",
    "heatmaps",
    "intervals",
    "mistakes",
    "numbers",
    "outline",
    "overlay",
    "scores",
    "stems",
]
