"""What wrote the files named v2 here. It was run once, with texlib at commit f0939eb (version 0.2.0)."""

import tempfile
import warnings
from pathlib import Path

import joblib
import numpy as np
from PIL import Image

import texlib

HERE = Path(__file__).parent
TEXTURES = texlib.datasets.builtin_textures()
NAMES = ["corduroy", "grass"]


def tinted(grey, k):
    return (np.stack([grey, np.roll(grey, k, 0), grey // 2], axis=-1) * 0.7 + 20 * k).astype(np.uint8)


def in_bands(grey, k):
    return np.dstack([tinted(grey, k), grey[::-1], np.roll(grey, 3, 1)]) * np.uint16(9)


def tiles(top, form=lambda grey, k: grey):
    return [
        form(TEXTURES[name][top : top + 64, 70 * j :][:, :60], k)
        for k, name in enumerate(NAMES)
        for j in range(2)
    ]


def cracked(top):
    image = 120 + TEXTURES["sand"][top : top + 96, :96] // 4
    image[47:50] //= 2
    return image


def cases():
    """For each model: how it was fitted, and the images that it answered on."""
    marks, crack = np.zeros((64, 120), int), np.zeros((96, 96), int)
    marks[20:44, 15], marks[20:44, 100], marks[8, 80:110] = 3, 8, 8
    crack[48, :60], crack[10:13, 10:80], crack[80:83, 10:80] = 2, 1, 1
    labels, pair = np.repeat(NAMES, 2), np.hstack(tiles(0)[1:3])
    grey, colour, bands = (
        [*tiles(200, form), np.hstack(tiles(300, form)[1:3])] for form in (lambda g, k: g, tinted, in_bands)
    )
    holed = np.ma.array(grey[-1], mask=np.eye(64, 120, dtype=bool))
    classifier, detector = texlib.TextureClassifier, texlib.DefectDetector
    return {
        "grey": (lambda: classifier().fit(tiles(0), labels), [*grey, holed]),
        "turned": (lambda: classifier(True).fit(tiles(0), labels), grey),
        "colour": (lambda: classifier().fit(tiles(0, tinted), labels), [*colour, grey[-1]]),
        "bands": (lambda: classifier(channel_axis=-1).fit(tiles(0, in_bands), labels), bands),
        "marks": (lambda: classifier().fit(pair, marks), grey[-1:]),
        "crack": (lambda: classifier().fit(cracked(0), crack), [cracked(200)]),
        "grey_detector": (lambda: detector().fit(tiles(0)[:2]), [*grey, holed]),
        "colour_detector": (lambda: detector(0.1).fit(tiles(0, tinted)[:2]), [*colour, grey[0]]),
        "histogram": (
            lambda: texlib.TextureHistogram("DIFFX", 4, channel_axis=-1).fit(tiles(0, tinted)),
            colour,
        ),
        "descriptor": (lambda: texlib.TextureDescriptor("glcm", levels=8).fit(tiles(0)), grey),
        "comparison": (lambda: texlib.compare_features(tiles(0), labels, features=["SCOV"]), grey),
    }


def answers(model, images):
    model = getattr(model, "classifier", model)
    for call in "predict_proba", "score_samples", "transform", "predict_map", "defect_map", "find_defects":
        if hasattr(model, call) and call in ("predict_proba", "score_samples", "transform"):
            yield call, getattr(model, call)(images)
        elif hasattr(model, call):
            yield from (
                (f"{call} {k}", np.asarray(getattr(model, call)(images[k]))) for k in (-1, -2)[: len(images)]
            )


def searches(index):
    hits = index.search(TEXTURES["grass"][20:84, 60:124])
    return [*hits, *hits.refine(relevant=hits[0], irrelevant=hits[1])]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    found = {}
    for name, (fit, images) in cases().items():
        joblib.dump(model := fit(), HERE / f"v2_{name}.joblib", compress=("xz", 9))
        found |= {f"{name}, {call}": answer for call, answer in answers(model, images)}
    with tempfile.TemporaryDirectory() as folder:
        for name in NAMES:
            Image.fromarray(tinted(TEXTURES[name][:96, :160], 1)).save(f"{folder}/{name}.png")
        for method, options in {"embedding": {"color": True}, "gmrf": {}}.items():
            index = texlib.TextureIndex(Path(folder, method), method, **options)
            index.add(folder)
            found[f"{method} paths"] = [Path(hit.path).name for hit in searches(index)]
            found[f"{method} hits"] = [hit[1:] for hit in searches(index)]
            (HERE / f"v2_{method}.index").write_bytes(index.path.read_bytes())
    np.savez_compressed(HERE / "v2_answers.npz", **found)
