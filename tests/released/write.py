"""What wrote the other files here. It was run once, with texlib at commit 2e775f3 (version 0.1.0)."""

import tempfile
from pathlib import Path

import joblib
import numpy as np
from PIL import Image
from sklearn.pipeline import make_pipeline

import texlib

HERE = Path(__file__).parent
NAMES = ["brick", "grass", "gravel"]
WINNERS = ["embedding", "glcm", "gmrf", "psd", "LBP/C", "CLBP_S(8,1)/CLBP_M(8,1)/CLBP_C(8,1)"]


def tiles(top):
    """Four 47×55 tiles of each photograph."""
    textures = texlib.datasets.builtin_textures()
    return [textures[name][top : top + 47, 60 * k : 60 * k + 55] for name in NAMES for k in range(4)]


def holed(images):
    return [np.ma.MaskedArray(image, np.eye(*image.shape, dtype=bool)) for image in images]


def searches(index):
    hits = index.search(tiles(20)[5])
    return [*hits, *hits.refine(relevant=hits[1], irrelevant=hits[2])]


if __name__ == "__main__":
    train, labels = tiles(0), np.repeat(NAMES, 4)
    models = {name: texlib.compare_features(train, labels, features=[name]).classifier for name in WINNERS}
    models["kullback"] = make_pipeline(texlib.TextureHistogram("DIFFX/SCOV", 4), texlib.KullbackClassifier())
    models["g"] = make_pipeline(texlib.TextureHistogram("LBP"), texlib.GNeighborsClassifier())
    answers = {}
    for name, model in models.items():
        if name not in WINNERS:
            model.fit(train[:10], labels[:10])
        for kind, images in {"plain": tiles(200), "holed": holed(tiles(200))}.items():
            answers[f"{name}, {kind}, vectors"] = model[0].transform(images)
            answers[f"{name}, {kind}, classes"] = model.predict(images).astype(str)
    joblib.dump(models, HERE / "classifiers.joblib", compress=9)

    with tempfile.TemporaryDirectory() as folder:
        for name in NAMES:
            Image.fromarray(texlib.datasets.builtin_textures()[name][:96, :160]).save(f"{folder}/{name}.png")
        for method, options in {"embedding": {"color": True}, "gmrf": {}}.items():
            index = texlib.TextureIndex(Path(folder, method), method, **options)
            index.add(folder)
            answers[f"{method} paths"] = [Path(hit.path).name for hit in searches(index)]
            answers[f"{method} hits"] = [hit[1:] for hit in searches(index)]
            (HERE / f"{method}.index").write_bytes(index.path.read_bytes())
    np.savez_compressed(HERE / "answers.npz", **answers)
