"""Estimators saved by texlib 0.1 and 0.2, as states of format version 3.

Those releases kept their tuned constants in the code, so the values that they had are written out here.
"""

import re
from typing import Any

import numpy as np

State = dict[str, Any]

_CELL_PRIOR = {"weight": 12.0, "clip": 4.0, "neighbourhoods": ((1, 2, 2), (1, 2, 2), (1, 2), (1, 2), (1, 1))}
_PIXEL_PRIOR = {
    "weight": 6.0,
    "clip": 3.0,
    "neighbourhoods": ((1, 2, 4, 4), (1, 2, 4, 4), (1, 2, 4), (1, 2, 4), (1, 2), (1, 2)),
}
_DETECTOR = {
    "black_level": 0.05,
    "darkest": 0.6,
    "spectrum_smoothing": (1, 2),
    "own_spectrum": 0.2,
    "fill_steps": 40,
    "short_line": (1, 2, 2),
    "long_line": (4, 8),
    "energy_line": (1, 2, 4, 8),
    "least_typical": 1e-3,
    "prior_cells": 64**2,
    "box_core": 0.75,
    "box_fringe": 3.0,
}


def upgraded(name: str, defaults: State, saved: State) -> State:
    """``defaults`` are the parameters of a new estimator of the class with this name."""
    is_from_0_1 = "channel_axis" not in saved
    state = defaults | {key: value for key, value in saved.items() if key != "_sklearn_version"}
    if state.get("grey_scale_"):
        state["grey_scale_"] = _named("types lowest highest whole", state["grey_scale_"])
    if name == "TextureHistogram" and is_from_0_1:  # whose completed LBP was the local form
        state |= {"feature": _with_local_thresholds(state["feature"])}
        state |= {"grey_scale_": None} if "cuts_" in state else {}
    if name == "TextureDescriptor":
        state |= {"feature": state["method"], "method": None}
        if is_from_0_1 and "options_" in state:  # whose windows lay on a grid from the top left
            state |= {"grey_scale_": None, "from_all_corners_": False}
    if name == "TextureEmbedding" and "projection_" in state:
        state |= {
            "projection_": _named("mean axes", state["projection_"]),
            "mends_gaps_": state.get("mends_gaps_", False),
        }
    if name == "GNeighborsClassifier" and "labels_" in state:  # in 0.1 a class's size had no say
        sizes = np.full(len(state["classes_"]), len(state["labels_"]))
        state = {"class_sizes_": sizes, "voters_": np.flatnonzero(state["histograms_"].any(axis=1))} | state
    if name == "TextureClassifier" and "layout_" in state:
        state = _classifier(state)
    if name == "DefectDetector" and "spectra_" in state:
        state = _detector(state)
    return state | {"format_version": 3}


def _named(fields: str, values: tuple) -> State:
    return dict(zip(fields.split(), values, strict=True))


def _with_local_thresholds(feature: Any) -> Any:
    if isinstance(feature, list | tuple):
        return type(feature)(map(_with_local_thresholds, feature))
    return re.sub(r"(?i)(CLBP_[MC])\b", r"\1_LOCAL", feature) if isinstance(feature, str) else feature


def _detector(state: State) -> State:
    surface = {
        "spectra": state.pop("spectra_"),
        "calibration": _named("allowed typical spread mismatch", state.pop("calibration_")),
        "tails": _named("origins scales", state.pop("tails_")),
        "settings": _DETECTOR,
    }
    return state | {"surface_": surface, "band_names_": ()}


def _classifier(state: State) -> State:
    features, views, weights = (
        _features(state.pop("layout_")),
        state.pop("views_"),
        state.pop("weights_", None),
    )
    state.pop("held_out_error_", None)
    mix = features["mix"]
    pixel_models = [_pixel_model(*each) for each in state.pop("pixel_classifiers_")]
    return state | {
        "holds_": f"{len(mix['low'])} bands" if mix["kind"] == "bands" else "grey or colour",
        "band_names_": (),
        "colors_": None,
        "class_accuracy_": None,
        "marked_": [],
        "image_model_": {"features": features, "views": [*map(_view, views)], "weights": weights}
        if views
        else None,
        "pixel_models_": pixel_models,
    }


def _features(layout: tuple) -> State:
    bands, cuts = layout
    mix = _named("kind low span axes", bands) | {"black_level": 1 / 255, "dither": 0}
    return {"mix": mix, "cuts": cuts, "least_contrast": 1e-3}


def _view(view: Any) -> State:
    return {
        "columns": view.columns,
        "rotation_invariant": view.ignores_direction,
        "projection": {"mean": view.mean, "axes": view.axes},
        "regression": {"landmarks": view.landmarks, "coefficients": view.coefficients, "gamma": 2.0},
    }


def _pixel_model(layout: tuple, discriminant: tuple, tables: np.ndarray, fine: tuple | None) -> State:
    weights, offsets, firsts = discriminant
    windows = {
        "features": _features(layout),
        "discriminant": {"weights": weights, "offsets": offsets},
        "first_subclasses": np.arange(len(offsets)) if firsts is None else firsts,
        "tables": tables,
        "rotation_invariant": False,
        "cell": 8,
        "window": (1,),
        "cell_prior": _CELL_PRIOR,
        "pixel_prior": _PIXEL_PRIOR,
    }
    return {"windows": windows, "halo": 96, "thin": fine and {"forest": _forest(fine[0]), "decides": fine[1]}}


def _forest(fitted: Any) -> State:
    trees = [each.tree_ for each in fitted.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
    children = [np.where(own < 0, np.arange(len(own))[:, None], own) for own in children]
    return {
        "roots": roots.astype(np.uint32),
        "features": np.concatenate([np.maximum(tree.feature, 0) for tree in trees]).astype(np.uint32),
        "thresholds": np.concatenate([tree.threshold for tree in trees]),
        "children": np.vstack([own + root for own, root in zip(children, roots, strict=True)]).astype(
            np.uint32
        ),
        "shares": np.vstack([tree.value[:, 0] for tree in trees], dtype=np.float32),
    }
