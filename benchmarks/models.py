"""Time the classifier, the region table, the detector and `segment`, and write docs/models-speed.md.

The networks need ``pip install torch transformers``. Their time needs no weights, so none are fetched.
"""

import platform
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import regionprops
from skimage.segmentation import expand_labels
from timing import best, photograph

import texlib
from texlib.experiments import mosaics, sources

PAGE = Path(__file__).parents[1] / "docs" / "models-speed.md"
NETWORK = transformers.ResNetModel(transformers.ResNetConfig()).eval()
TEXTURES = dict(list(texlib.datasets.builtin_textures().items())[:5])
BATCH = 16


def patchcore(images, bank):
    second = NETWORK.encoder.stages[1](NETWORK.encoder.stages[0](NETWORK.embedder(images)))
    stages = [torch.nn.functional.avg_pool2d(s, 3, 1, 1) for s in (second, NETWORK.encoder.stages[2](second))]
    joined = torch.cat([torch.nn.functional.interpolate(stage, second.shape[2:]) for stage in stages], 1)
    patches = torch.nn.functional.adaptive_avg_pool1d(joined.flatten(2).transpose(1, 2), bank.shape[1])
    return torch.cdist(patches, bank).amin(dim=2).amax(dim=1)


def skimage_table(image, labels):
    for region in regionprops(labels, image // 8 + 1):
        pairs = graycomatrix(region.image_intensity, [1], np.arange(4) * np.pi / 4, 33, symmetric=True)[
            1:, 1:
        ]
        for name in "ASM", "contrast", "correlation", "homogeneity", "entropy":
            graycoprops(pairs, name).mean()


def against_peers():
    model = texlib.TextureClassifier().fit(list(TEXTURES.values()), list(TEXTURES))
    detector = texlib.DefectDetector().fit(list(sources.tiled({"": photograph(512)}, 256).values()))
    bank = torch.randn(3000, 1024)
    for count, how in (1, "alone"), (BATCH, f"in a batch of {BATCH}"):
        for name, side, ours, peer, theirs in (
            ("Classify", 200, model.predict, "ResNet-50", NETWORK),
            ("Inspect", 256, detector.score_samples, "PatchCore", partial(patchcore, bank=bank)),
        ):
            images = list(sources.tiled({"": photograph(1024)}, side).values())[:count]
            times = best(partial(ours, images), 1), best(partial(theirs, torch.randn(count, 3, side, side)))
            yield f"{name} a {side}² image, {how}", times[0] / count, f"{times[1] / times[0]:.0f}× {peer}"
    seeds = np.zeros((1024, 1024), np.int32)
    seeds.flat[np.random.default_rng(0).choice(seeds.size, 1500, replace=False)] = range(1, 1501)
    cells = photograph(1024), expand_labels(seeds, 11)
    seconds = best(partial(texlib.describe_regions, *cells), 1)
    yield (
        "Describe 1,500 cells",
        seconds,
        f"{best(partial(skimage_table, *cells)) / seconds:.0f}× scikit-image",
    )
    mosaic, _ = texlib.datasets.mosaic(TEXTURES, 5)
    for side in 512, 4096:
        seconds = best(partial(model.predict_map, np.pad(mosaic, (0, side - 512), "symmetric")), 1)
        yield f"Map five classes, {side}²", seconds, f"{side**2 / seconds / 1e6:.1f} megapixels a second"


def segmenting():
    images = [image for image, _ in mosaics.builtin([5] * 4).values()]
    yield "Segment a 512² mosaic", np.mean([best(partial(texlib.segment, image)) for image in images]), ""
    yield "Segment a 4096² mosaic", best(partial(texlib.segment, np.pad(images[0], 1792, "symmetric"))), ""


if __name__ == "__main__":
    with torch.inference_mode(), warnings.catch_warnings(action="ignore", category=UserWarning):
        rows = [*against_peers(), *segmenting()]
    lines = [
        "# Speed of the models\n",
        "`python benchmarks/models.py` writes this page from one run. It needs PyTorch and transformers.",
        f"{platform.system()} with {torch.backends.cpu.get_cpu_capability()}, PyTorch {torch.__version__}.",
        f"texlib and the networks use {torch.get_num_threads()} cores, and scikit-image one.",
        "Times are the best of several calls on grey images, after compiling.\n",
        "| job | time an image | speed |\n| --- | --- | --- |",
        *(f"| {job} | {1000 * seconds:,.1f} ms | {note} |" for job, seconds, note in rows),
    ]
    PAGE.write_text("\n".join(lines) + "\n", "utf-8")
