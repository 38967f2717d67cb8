"""What wrote the files named v2_many. It was run once, with texlib at commit f0939eb (version 0.2.0)."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import texlib

HERE = Path(__file__).parent
TEXTURES = texlib.datasets.builtin_textures()


def distances(index):
    """Of queries at three sizes, before and after feedback."""
    for name, side in ("grass", 64), ("gravel", 128), ("maze", 180):
        query = np.asarray(Image.fromarray(TEXTURES[name][:128, :128]).resize((side, side)))
        hits = index.search(query, top=10)
        yield [hit.distance for hit in (*hits, *hits.refine(relevant=hits[1], irrelevant=hits[2]))]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, image in TEXTURES.items():
            Image.fromarray(image[:128, :128]).save(f"{folder}/{name}.png")
        index = texlib.TextureIndex(Path(folder, "index"))
        index.add(folder)
        np.save(HERE / "v2_many.npy", [*distances(index)])
        (HERE / "v2_many.index").write_bytes(index.path.read_bytes())
