"""From labelled examples to answers, as a scikit-learn classifier."""

import math
from collections.abc import Iterable, Iterator
from typing import Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg, special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from .._core.compute import one_blas_thread, spans, threaded
from .._core.files.source import BandNames
from .._core.images import ChannelAxis, Collection, image_name
from .._core.labels import balanced_error, dealt, folder_labels
from .._core.marks import paired_marks, read_marks
from .._core.scale import one_scale, require_scale
from .._core.types import Image, Images, StrPath
from ..embedding.bands import Picture, collect, first_band_names, fit_bands, load, load_one, with_bands
from ..embedding.counts import edges as pattern_edges
from ..embedding.measurements import Layout, halved_vector
from ..segmentation.marks import learn_from_marks
from ..segmentation.pixels import PixelClassifier, learn_from_images
from . import views
from .views import Examples, fit_view, fit_weights, held_out_scores

LANDMARKS = 2000  # images that the views are built on; any others only refine the last, linear step
_ENOUGH = 120  # held-out images to weigh the views by, inside a fold of a comparison
_BATCH = 256  # images whose measurements are held at once
_MAP_PIXELS = 1 << 21  # sampled from the training images, to learn the class of a single place
_MOST_MARKED = 255  # classes
_MAP_CROP = 96  # the least side of those samples, in pixels, if the images are as large


class TextureClassifier(ClassifierMixin, BaseEstimator):
    """Classify images, and each pixel of an image, by texture. There is nothing to tune.

    It learns from the labels how much to trust direction, colour, brightness and scale. A class may have
    a single image, and images may have any sizes. Save it with ``joblib.dump``.

    Parameters
    ----------
    rotation_invariant : bool
        Ignore direction altogether, for turns that the training images do not show.
    channel_axis : int, None or "auto"
        The axis of the arrays' bands, if they are neither grey nor colour. Files say what their bands are.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    trust_ : dict
        The share of the decision that each view of the images has.
    band_names_ : tuple of str
        As the training files declare them. A file with these in another order is put in this one.
    colors_ : uint8 array of shape (classes, 3), or None
        The colours that the marks were painted in.

    Examples
    --------
    >>> from texlib.datasets import builtin_textures
    >>> brick, grass = (builtin_textures()[name] for name in ("brick", "grass"))
    >>> model = TextureClassifier().fit([brick[:256], grass[:256]], ["brick", "grass"])
    >>> model.predict([grass[300:400, :100]]).tolist()
    ['grass']
    >>> model.predict_map(np.hstack([brick[256:], grass[256:]]))[99, [500, 524]].tolist()
    ['brick', 'grass']
    """

    layout_: Layout
    views_: list[views.View]
    trust_: dict[str, float]
    band_names_: BandNames = ()
    colors_: np.ndarray | None = None

    def __init__(self, rotation_invariant: bool = False, *, channel_axis: ChannelAxis = "auto") -> None:
        self.rotation_invariant = rotation_invariant
        self.channel_axis = channel_axis

    def fit(self, X: Images, y: ArrayLike | StrPath | None = None, groups: ArrayLike | None = None) -> Self:
        """Learn from labelled images, from a folder with a subfolder for each class, or from marks.

        Parameters
        ----------
        X : folder, stack, or list of arrays or paths; or one image, if ``y`` marks it
        y : a label for each image, or marks as in `segment`, optional
            For several images, a list of marks, or a folder in which each has its image's name.
        groups : one for each image, optional
            Images of one specimen. They keep the probabilities honest where a specimen has several.
        """
        images = collect(X, self.channel_axis)
        if pairs := paired_marks(X, images, y):
            if groups is not None:
                raise TypeError("groups has no effect on marks")
            return self._fit_marks(*pairs)
        labels = self._fit_classes(folder_labels(X, images) if y is None else cast(ArrayLike, y), len(images))
        chosen = dealt(labels, max(LANDMARKS, len(self.classes_)))
        examples, _, crops = self._measure_examples(images, chosen, labels)
        groups = np.arange(len(images)) if groups is None else pd.factorize(np.asarray(groups))[0]
        self._fit_views(examples, labels[chosen], groups[chosen])
        if len(chosen) < len(images):
            self._fit_to_all((vectors, labels[part]) for part, vectors, _ in self._batches(images))
        self._fit_pixels(crops, labels)
        return self

    def predict_proba(self, X: Images) -> np.ndarray:
        """Calibrated probabilities, shape (images, classes). After marks, the classes' shares of pixels."""
        check_is_fitted(self)
        images = collect(X, self.channel_axis)
        if not self.views_:
            maps = (self._label(load_one(images, place, self.channel_axis)) for place in range(len(images)))
            counts = np.array([np.bincount(each[each >= 0], minlength=len(self.classes_)) for each in maps])
            return counts / counts.sum(axis=1, keepdims=True)
        return np.concatenate([self._probabilities(*batch) for _, *batch in self._batches(images)])

    def predict(self, X: Images) -> np.ndarray:
        """The likeliest class of each image."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Images, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> float:
        """The share of the images that get their own label, which a folder's subfolders may give."""
        return float(
            super().score(
                X, folder_labels(X, collect(X, self.channel_axis)) if y is None else y, sample_weight
            )
        )

    def predict_map(self, image: Image) -> np.ndarray:
        """One of ``classes_`` for each pixel, in the image's height and width; masked where it is missing."""
        check_is_fitted(self)
        labels = self._label(load(image, self.channel_axis))
        names = self.classes_.take(labels)
        return names if labels.min() >= 0 else np.ma.MaskedArray(names, labels < 0)

    def pixel_classifier(self, picture: Picture, name: str) -> PixelClassifier:
        """What labels this image's pixels, having checked that it can."""
        self._check(picture, name)
        return self.pixel_classifiers_[-1 if picture.kind == "grey" else 0]

    def _cross_fit(
        self, X: Images, y: ArrayLike, groups: np.ndarray, splits: list
    ) -> list[tuple[np.ndarray, float]]:
        """`fit`, and also each fold's held-out probabilities and inner error, measuring each image once.

        Only the unit of brightness is shared by the folds. It comes from all the images, unlabelled.
        """
        images = collect(X, self.channel_axis)
        labels = self._fit_classes(y, len(images))
        trainings = [np.arange(len(images)), *(train for train, _ in splits)]
        chosen = [train[dealt(labels[train], max(LANDMARKS, len(self.classes_)))] for train in trainings]
        order = pd.unique(np.concatenate(chosen))
        examples, is_grey, crops = self._measure_examples(images, order, labels)
        rest = np.setdiff1d(trainings[0], order)
        batches = [
            (examples.wholes, is_grey),
            *(each[1:] for each in self._batches([images[k] for k in rest])),
        ]
        rows = np.argsort(np.append(order, rest))
        vectors, is_grey = (np.concatenate(part)[rows] for part in zip(*batches, strict=True))

        def in_batches(places: np.ndarray) -> list[np.ndarray]:
            return [places[part] for part in spans(len(places), _BATCH)]

        def fit(train: np.ndarray, own: np.ndarray, enough: float = math.inf) -> None:
            self._fit_views(examples.some(rows[own]), labels[own], groups[own], enough)
            if len(own) < len(train):
                self._fit_to_all((vectors[part], labels[part]) for part in in_batches(train))

        results = []
        for (train, test), own in zip(splits, chosen[1:], strict=True):
            fit(train, own, _ENOUGH)
            shares = [self._probabilities(vectors[part], is_grey[part]) for part in in_batches(test)]
            results.append((np.concatenate(shares), self.held_out_error_))
        fit(trainings[0], chosen[0])
        self._fit_pixels(crops, labels)
        return results

    @one_blas_thread()
    def _fit_pixels(self, crops: dict[int, Picture], labels: np.ndarray) -> None:
        self.pixel_classifiers_ = learn_from_images(
            self.layout_.bands,
            list(crops.values()),
            labels[list(crops)],
            len(self.classes_),
            self.rotation_invariant,
        )

    def _label(self, picture: Picture) -> np.ndarray:
        picture = self._check(picture, "the image")
        return self.pixel_classifier(picture, "the image").label(picture)

    def _check(self, picture: Picture, name: str) -> Picture:
        picture = with_bands(picture, self.layout_.bands.holds, self.band_names_, name)
        require_scale(self.grey_scale_, [picture.scale], lambda _: name, "fitting was on")
        return picture

    def _fit_alike(self, pictures: list[Picture], names: list[str]) -> list[Picture]:
        """Learn the grey scale and the bands that all must share."""
        self.band_names_ = first_band_names(pictures)
        pictures = [
            with_bands(picture, pictures[0].holds, self.band_names_, name)
            for picture, name in zip(pictures, names, strict=True)
        ]
        self.grey_scale_ = one_scale([picture.scale for picture in pictures], names.__getitem__)
        return pictures

    def _fit_classes(self, y: ArrayLike, count: int) -> np.ndarray:
        labels = np.ravel(y)
        labels = np.array(labels.tolist()) if labels.dtype == object else labels
        if len(labels) != count:
            raise ValueError(f"there are {count} images, but {len(labels)} labels")
        check_classification_targets(labels)
        self.colors_ = None
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"two classes are needed, but all the images are {self.classes_[0]!r}")
        return numbers

    def _fit_marks(self, images: Collection, marks: list[Image]) -> Self:
        pictures = [load_one(images, place, self.channel_axis) for place in range(len(images))]
        pictures = self._fit_alike(pictures, [image_name(images, place) for place in range(len(images))])
        labels = read_marks(marks, images, [~picture.missing() for picture in pictures], _MOST_MARKED)
        self.classes_, self.colors_ = labels[0].names, labels[0].colours
        if len(self.classes_) < 2:
            raise ValueError("two classes are needed, but the marks have one beside their ground")
        pins = [each.places - 1 for each in labels]
        self.pixel_classifiers_ = [learn_from_marks(pictures, pins, self.rotation_invariant)]
        self.layout_ = self.pixel_classifiers_[0].layout
        self.views_, self.trust_ = [], {}
        return self

    def _measure_examples(
        self, images: Collection, chosen: np.ndarray, labels: np.ndarray
    ) -> tuple[Examples, np.ndarray, dict[int, Picture]]:
        """Measure the chosen images, tell which are grey, and keep a piece of the first few for the map."""
        pieces = int(np.clip(_MAP_PIXELS // _MAP_CROP**2, len(self.classes_), len(chosen)))
        side = max(math.isqrt(_MAP_PIXELS // pieces), _MAP_CROP)
        crops = dict(
            zip(
                chosen.tolist(),
                threaded(
                    lambda k: load_one(images, k, self.channel_axis).middle(side), chosen[:pieces].tolist()
                ),
                strict=False,
            )
        )
        alike = self._fit_alike(list(crops.values()), [image_name(images, place) for place in crops])
        crops = dict(zip(crops, alike, strict=True))
        self.layout_ = Layout(fit_bands(list(crops.values())))

        def measure(place: int) -> tuple[np.ndarray, ...]:
            picture = self._checked(images, place)
            parts = self._quadrant_sums(picture, image_name(images, place))
            wholes, parts = self.layout_.vectors(parts.sum(axis=0)), self.layout_.vectors(parts)
            parts[~parts[:, : pattern_edges(False)[1]].any(axis=1)] = wholes  # a quadrant that is all missing
            return (
                wholes,
                parts,
                halved_vector(self.layout_, picture, wholes),
                np.array(picture.kind == "grey"),
            )

        *measured, is_grey = map(np.array, zip(*threaded(measure, chosen.tolist()), strict=True))
        return Examples(*measured), is_grey, crops

    def _checked(self, images: Collection, place: int) -> Picture:
        return self._check(load_one(images, place, self.channel_axis), image_name(images, place))

    def _quadrant_sums(self, picture: Picture, name: str) -> np.ndarray:
        lines = (np.array([0, side // 4 * 2, side]) for side in picture.pixels.shape[:2])
        sums = self.layout_.measure(picture, *lines).reshape(4, -1)
        if not sums[:, : pattern_edges(False)[1]].any():
            raise ValueError(f"{name} has too few valid pixels to describe")
        return sums

    def _batches(self, images: Collection) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Some of the images, their vectors, and whether each is grey."""

        def measure(place: int) -> tuple[np.ndarray, bool]:
            picture = self._checked(images, place)
            return self._quadrant_sums(picture, image_name(images, place)).sum(axis=0), picture.kind == "grey"

        for part in spans(len(images), _BATCH):
            sums, is_grey = zip(*threaded(measure, range(len(images))[part]), strict=True)
            yield part, self.layout_.vectors(np.array(sums)), np.array(is_grey)

    @one_blas_thread()
    def _fit_views(
        self, examples: Examples, labels: np.ndarray, groups: np.ndarray, enough: float = math.inf
    ) -> None:
        recipes = views.GREY_RECIPES + views.COLOUR_RECIPES * (self.layout_.bands.kind != "grey")
        recipes = tuple(
            recipe for recipe in recipes if recipe.ignores_direction or not self.rotation_invariant
        )
        classes = len(self.classes_)
        scores, truth = held_out_scores(self.layout_, recipes, examples, labels, groups, classes, enough)
        is_grey = np.array(["tints" not in recipe.parts for recipe in recipes])
        trust = np.array([recipe.trust for recipe in recipes])
        # One row of weights for images that have colour, and one for those that do not.
        self.weights_ = np.zeros((2, len(recipes)))
        self.weights_[1, is_grey] = fit_weights(scores[is_grey], truth, trust[is_grey] / trust[is_grey].sum())
        self.weights_[0] = (
            self.weights_[1]
            if is_grey.all()
            else fit_weights(scores, truth, trust * ~is_grey / trust[~is_grey].sum())
        )
        self.held_out_error_ = balanced_error(np.tensordot(self.weights_[0], scores, 1).argmax(axis=1), truth)
        self.views_ = threaded(
            lambda recipe: fit_view(self.layout_, recipe, examples, labels, classes), recipes
        )
        self.trust_ = {
            str(recipe): float(share)
            for recipe, share in zip(recipes, self.weights_[0] / self.weights_[0].sum(), strict=True)
        }

    def _fit_to_all(self, batches: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        """Nyström's method: solve (KᵀK + ridge × K among landmarks) c = Kᵀ targets, batch by batch."""
        grams = [views.ridge_penalty(view) for view in self.views_]
        pulls = [np.zeros(view.coefficients.shape) for view in self.views_]
        for vectors, labels in batches:
            for view, gram, pull in zip(self.views_, grams, pulls, strict=True):
                likeness = view.likeness(vectors).astype(float)
                gram += likeness.T @ likeness
                pull += likeness.T @ views.targets(labels, len(self.classes_))
        for view, gram, pull in zip(self.views_, grams, pulls, strict=True):
            view.coefficients = linalg.cho_solve(linalg.cho_factor(gram), pull).astype(np.float32)

    @one_blas_thread()
    def _probabilities(self, vectors: np.ndarray, is_grey: np.ndarray) -> np.ndarray:
        weights = self.weights_[is_grey.astype(int)].T
        scores = [
            weight[:, None] * view.scores(vectors)
            for weight, view in zip(weights, self.views_, strict=True)
            if weight.any()
        ]
        return special.softmax(np.sum(scores, axis=0), axis=1)
