"""From labelled examples to answers, as a scikit-learn classifier."""

from typing import Any, Self, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from .._core.files.source import BandNames
from .._core.grey_scale import GreyScale, one_scale, scale_of
from .._core.images import ChannelAxis, Collection, Stack, image_name
from .._core.labels import folder_labels
from .._core.marks import paired_marks, read_marks
from .._core.pictures import alike, collect, load, load_one
from .._core.saving import Saved
from .._core.types import Image, Images, StrPath
from ..segmentation.marks import learn_from_marks
from ..segmentation.pixel_model import PixelModel
from ..segmentation.remembered import MarkedImage, recall, remember
from .examples import measure_batches
from .images import ImageModel
from .training import Training, conforming

_MOST_MARKED = 255  # classes

Classifier = TypeVar("Classifier", bound="TextureClassifier")


class TextureClassifier(ClassifierMixin, Saved):
    """Classify images, and each pixel of an image, by texture. There is nothing to tune.

    It learns from the labels how much direction, colour, brightness and scale matter. A class may have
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
    class_accuracy_ : dict, or None after whole images
        For each class, the share of its marked pixels that are right when their stroke is held out; their
        whole image is, if several are marked. It is NaN for a class with a single stroke.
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

    image_model_: ImageModel | None  # None after marks
    pixel_models_: list[PixelModel]  # the last serves grey images
    marked_: list[MarkedImage]
    class_accuracy_: dict[Any, float] | None
    grey_scale_: GreyScale
    trust_: dict[str, float]
    holds_: str
    band_names_: BandNames
    classes_: np.ndarray
    colors_: np.ndarray | None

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
        classes, labels = numbered_classes(
            folder_labels(X, images) if y is None else cast(ArrayLike, y), len(images)
        )
        groups = np.arange(len(images)) if groups is None else pd.factorize(np.asarray(groups))[0]
        return fit_to_all(self, Training(images, labels, groups, self.channel_axis), classes)

    def predict_proba(self, X: Images) -> np.ndarray:
        """Calibrated probabilities, shape (images, classes). After marks, the classes' shares of pixels."""
        check_is_fitted(self)
        images, model = collect(X, self.channel_axis), self.image_model_

        def load_named(place: int) -> tuple[Stack, str]:
            name = image_name(images, place)
            return _conforming(self, load_one(images, place, self.channel_axis), name), name

        if model is not None:
            batches = measure_batches(model.features, load_named, np.arange(len(images)))
            return np.concatenate([model.probabilities(vectors, is_grey) for _, vectors, is_grey in batches])
        maps = (self._label(load_named(place)[0]) for place in range(len(images)))
        counts = np.array([np.bincount(each[each >= 0], minlength=len(self.classes_)) for each in maps])
        if len(empty := np.flatnonzero(~counts.any(axis=1))):
            raise ValueError(f"{image_name(images, empty[0])} has too few valid pixels to describe")
        return counts / counts.sum(axis=1, keepdims=True)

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
        """One of ``classes_`` for each pixel, in the image's height and width; masked where it is missing.

        In an image that was marked for `fit`, the marked pixels keep their marks.
        """
        check_is_fitted(self)
        labels = self._label(load(image, self.channel_axis))
        names = self.classes_.take(labels)
        return names if labels.min() >= 0 else np.ma.MaskedArray(names, labels < 0)

    def predict_map_proba(self, image: Image) -> np.ndarray:
        """float32 of shape (height, width, classes), whose likeliest class is that of `predict_map`."""
        check_is_fitted(self)
        model, picture = pixel_model(self, load(image, self.channel_axis))
        shares = model.probabilities(
            picture, recall(self.marked_, picture.shape, picture), len(self.classes_)
        )
        if picture.missing is None:
            return shares
        shares[picture.missing[0]] = np.nan
        return np.ma.masked_invalid(shares, copy=False)

    def _label(self, picture: Stack) -> np.ndarray:
        model, picture = pixel_model(self, picture)
        return model.labels(picture, recall(self.marked_, picture.shape, picture))

    def _fit_marks(self, images: Collection, marks: list[Image]) -> Self:
        names = [image_name(images, place) for place in range(len(images))]
        pictures = alike([load_one(images, place, self.channel_axis) for place in range(len(images))], names)
        scale = one_scale([*map(scale_of, pictures)], names.__getitem__)
        labels = read_marks(marks, images, [picture.valid() for picture in pictures], _MOST_MARKED)
        if len(labels[0].names) < 2:
            raise ValueError("two classes are needed, but the marks have one beside their ground")
        pins = [np.subtract(each.places, 1, dtype=np.int16) for each in labels]
        model, accuracies = learn_from_marks(pictures, pins, self.rotation_invariant)
        self.pixel_models_, self.marked_ = [model], [*map(remember, pictures, pins)]
        self.classes_, self.colors_, self.image_model_ = labels[0].names, labels[0].colours, None
        self.trust_, self.class_accuracy_ = (
            {},
            dict(zip(self.classes_.tolist(), accuracies.tolist(), strict=True)),
        )
        self.holds_, self.band_names_, self.grey_scale_ = pictures[0].holds, pictures[0].band_names, scale
        return self


def numbered_classes(y: ArrayLike, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The classes in order, and the place of each image's among them."""
    labels = np.ravel(y)
    labels = np.array(labels.tolist()) if labels.dtype == object else labels
    if len(labels) != count:
        raise ValueError(f"there are {count} images, but {len(labels)} labels")
    check_classification_targets(labels)
    classes, places = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"two classes are needed, but all the images are {classes[0]!r}")
    return classes, places


def fit_to_all(model: Classifier, training: Training, classes: np.ndarray) -> Classifier:
    """Finish `TextureClassifier.fit`, from images that are already measured."""
    model.image_model_ = training.image_model(np.arange(len(training.labels)), model.rotation_invariant)[0]
    model.trust_ = model.image_model_.shares()
    model.pixel_models_ = training.pixel_models(model.rotation_invariant)
    model.marked_, model.class_accuracy_ = [], None
    model.classes_, model.colors_, first = classes, None, training.crops[0]
    model.holds_, model.band_names_, model.grey_scale_ = first.holds, first.band_names, training.scale
    return model


def pixel_model(model: TextureClassifier, picture: Stack) -> tuple[PixelModel, Stack]:
    """What labels this image's pixels, and the image as that takes it."""
    picture = _conforming(model, picture, "the image")
    return model.pixel_models_[-1 if picture.kind == "grey" else 0], picture


def _conforming(model: TextureClassifier, picture: Stack, name: str) -> Stack:
    return conforming(picture, model.holds_, model.band_names_, model.grey_scale_, name)
