"""Charts and pictures in one colour-blind-safe style. Each function returns a `Plot`."""

from .charts import confusions, curves, heatmaps, intervals, scores, stems
from .figure import Plot
from .pictures import class_map, defects, gallery, mistakes, numbers, outline, overlay, preview

__all__ = [
    "Plot",
    "class_map",
    "confusions",
    "curves",
    "defects",
    "gallery",
    "heatmaps",
    "intervals",
    "mistakes",
    "numbers",
    "outline",
    "overlay",
    "preview",
    "scores",
    "stems",
]
