"""What the scikit-learn transformers of images share."""

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin

from .arguments import is_path
from .images import Collection
from .types import Images


class ImageTransformer(TransformerMixin, BaseEstimator):
    """Gives a row for each image. With ``set_output(transform="pandas")``, files name their rows."""

    def __setstate__(self, state: dict[str, object]) -> None:
        """Open a saved estimator, giving parameters that are newer than it their defaults."""
        super().__setstate__(type(self)().get_params() | state)

    def _by_file(self, rows: np.ndarray, given: Images, images: Collection) -> np.ndarray:
        """scikit-learn then names the columns. It also keeps the index of a Series that was given."""
        wanted = (
            getattr(self, "_sklearn_output_config", {}).get("transform") or get_config()["transform_output"]
        )
        if wanted != "pandas" or isinstance(given, pd.Series) or not all(map(is_path, images)):
            return rows
        return pd.DataFrame(rows, pd.Index([str(path) for path in images], name="file"))
