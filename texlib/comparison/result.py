"""The ranking, and what comes with it."""

import html
from typing import ClassVar

from .._core.files.tables import TextTable


class Comparison(TextTable):
    """The result of `compare_features`: ``feature``, ``error``, ``low`` and ``high`` in per cent, best first.

    Attributes
    ----------
    chance : float
        The error of guessing, in per cent. Like all the errors, it weighs the classes equally.
    winner_error : (error, low, high)
        What to expect of the winner on new data. The first row is the luckiest of many, so here the
        winner is chosen again inside each fold, without that fold's test samples.
    classifier : Pipeline or TextureClassifier
        The winner, fitted on all samples. It takes arrays or paths.
    predictions : DataFrame
        For each sample: its image, box, label, group and fold, the winner's held-out ``predicted`` class,
        and ``doubt``, which is above 0.5 when another class is nearer than its own.
    confusion : DataFrame
        Counts by true class (rows) and predicted class.
    notes : list of str
        What was left out, which images are copies, and whether images were split by area.

    Examples
    --------
    >>> from texlib import compare_features, datasets
    >>> images = [datasets.fractal(32, dimension, seed) for dimension in (2.1, 2.9) for seed in range(4)]
    >>> result = compare_features(images, 4 * ["smooth"] + 4 * ["rough"], features=["SAC"])
    >>> result.confusion.to_numpy().tolist()
    [[4, 0], [0, 4]]
    """

    _metadata: ClassVar = ["chance", "winner_error", "classifier", "predictions", "confusion", "notes"]

    @property
    def _constructor(self) -> type:
        return Comparison

    def summary(self) -> list[str]:
        """The winner's error and the notes, as sentences."""
        if not hasattr(self, "winner_error"):  # a table that pandas has made from several
            return []
        error, low, high = self.winner_error
        expected = f"The winner's error, allowing for selection: {error:.1f}% ({low:.1f} to {high:.1f})."
        return [f"{expected} Chance is {self.chance:.1f}%.", *self.notes]

    def __repr__(self) -> str:
        return "\n".join([repr(TextTable(self).round(1)), *self.summary()])

    def _repr_html_(self) -> str:
        notes = "".join(
            f'<p class="mathjax_ignore tex2jax_ignore">{html.escape(n)}</p>' for n in self.summary()
        )
        return TextTable(self).round(1)._repr_html_() + notes
