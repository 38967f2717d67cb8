"""The scoreboard's jobs on pixels and regions."""

from functools import partial
from xml.etree import ElementTree

import baselines
import numpy as np
from image_jobs import real
from results import Result, files, read, resampled
from scipy import ndimage
from skimage.segmentation import expand_labels
from sklearn.metrics import confusion_matrix

import texlib
from texlib.datasets.downloads import folder_of
from texlib.experiments import mosaics, sources


def learners(run, **options):
    """From images and their marks to a function that maps an image."""

    def ours(images, marks):
        return texlib.TextureClassifier(**options).fit(images, marks).predict_map

    return {"texlib": ours, **({"forest": baselines.forest} if run.baselines else {})}


def mean_iou(confusions):
    total = confusions.sum(axis=0)
    both = total.diagonal()
    either = total.sum(axis=0) + total.sum(axis=1) - both
    return 100 * np.mean(both[either > 0] / either[either > 0])


def maps_of_other_images(run):
    for data in "superalloy", "membranes", "aerial", "cracks":
        images, tests, truths = (
            [*map(read, files("marked", f"{data}/{part}"))]
            for part in ("train/images", "test/images", "test/truth")
        )
        for kind, job in {
            "marks": "Maps from marks",
            **({} if run.quick else {"truth": "Maps from the truth"}),
        }.items():
            marks = [*map(read, files("marked", f"{data}/train/{kind}"))]
            for name, learn in learners(run).items() if marks else []:
                predict, classes = learn(images, marks), np.arange(1, max(map(np.max, marks)) + 1)
                confusions = [
                    confusion_matrix(truth[truth > 0], predict(image)[truth > 0], labels=classes)
                    for image, truth in zip(tests, truths, strict=True)
                ]
                yield Result(
                    job, data, name, resampled(mean_iou, confusions), partial(predict, tests[0]), True
                )


def prague_textures():
    """For each mosaic, another piece of each of its textures, in the order of the truth."""
    folder = folder_of("prague")
    sections = (
        ElementTree.parse(folder / "data.xml").iter("section") if (folder / "data.xml").exists() else []
    )
    for section in sections:
        values = {each.get("name"): each.text.strip('"') for each in section.findall("var")}
        paths = [folder / text for name, text in values.items() if name.startswith("Train")]
        if paths and all(path.exists() for path in paths):
            yield values["File"].split("_")[0], [*map(texlib.read_image, paths)]


def maps_of_mosaics(run):
    scenes, plates = real(mosaics.prague) or {}, real(sources.brodatz)
    taught = [(*scenes[name], textures) for name, textures in prague_textures() if name in scenes][
        :: 3 if run.quick else 1
    ]
    for name in learners(run) if taught else []:
        right = []
        for image, truth, textures in taught:
            if name == "texlib":
                predict = texlib.TextureClassifier().fit(textures, 1 + np.arange(len(textures))).predict_map
            else:
                predict = baselines.forest(
                    textures, [np.full(each.shape, k) for k, each in enumerate(textures, 1)]
                )
            right.append(100 * np.mean(predict(image) == truth + 1))
        yield Result("Maps of mosaics", "Prague, from its textures", name, right, partial(predict, image))
    layouts = plates and mosaics.generated(plates.part(slice(1, None, 2)), [*range(2, 9)] * 2, seed=100)
    for data, pairs in {"Prague, from strokes": scenes, "Brodatz, from strokes": layouts}.items():
        for name, learn in learners(run).items() if pairs else []:
            right = []
            for image, truth in list(pairs.values())[:: 3 if run.quick else 1]:
                predict = learn([image], [mosaics.scribbles(truth)])
                right.append(100 * np.mean(predict(image) == truth + 1))
            yield Result("Maps of mosaics", data, name, right, partial(predict, image))


def land_cover(run):
    """Each class's polygons are dealt into three folds, anew for each split."""
    if not files("landsat"):
        return
    marks = np.ma.filled(texlib.read_image(folder_of("landsat") / "marks.gtif"), 0)
    scene = texlib.read_image(folder_of("landsat") / "scene.gtif", band="all")
    for name, learn in learners(run, channel_axis=-1).items():
        rng, right = np.random.default_rng(0), []
        for _ in range(2 if run.quick else 8):
            folds, hits = np.full(marks.shape, -1), 0
            for label in np.unique(marks[marks > 0]):
                polygons, count = ndimage.label(marks == label, np.ones((3, 3)))
                folds = np.where(polygons > 0, (rng.permutation(count) % 3)[polygons - 1], folds)
            for fold in range(3):
                predict = learn([scene], [marks * (folds != fold)])
                hits += np.sum((np.asarray(predict(scene)) == marks)[folds == fold])
            right.append(100 * hits / np.sum(marks > 0))
        yield Result("Maps of mosaics", "landsat, from polygons", name, right, partial(predict, scene))


def scenes_to_segment():
    """Images with their true regions, by the name of each set."""
    prague, outex, plates = real(mosaics.prague) or {}, real(mosaics.outex) or {}, real(sources.brodatz)
    sipi = {path.stem: path for path in files("sipi")}
    return {
        "Prague": list(prague.values()),
        "Prague in colour": [
            (read(path), prague[path.stem.split("_")[0]][1]) for path in files("prague-colour") if prague
        ],
        "Outex, development": list(outex.values())[:25],
        "Outex, held out": list(outex.values())[25:],
        "SIPI": [
            (read(sipi[f"{name}.p512"]), np.unique(read(sipi[f"{name}.s512"]), return_inverse=True)[1])
            for name in ("texmos2", "texmos3")
            if f"{name}.s512" in sipi
        ],
        "Brodatz": plates
        and list(mosaics.generated(plates.part(slice(1, None, 2)), [*range(2, 9)] * 2, seed=100).values()),
        "single plates": plates
        and [(plate, np.zeros(plate.shape, int)) for plate in plates.part(slice(1, None, 2)).values()],
    }


def segmentation(run):
    methods = {"texlib": lambda image, _: texlib.segment(image), "texlib, number given": texlib.segment}
    methods |= {"k-means, number given": baselines.k_means} if run.baselines else {}
    for data, pairs in scenes_to_segment().items():
        pairs = [
            (image, truth, int(truth.max()) + 1) for image, truth in (pairs or [])[:: 3 if run.quick else 1]
        ]
        for name, method in methods.items():
            if pairs and (name == "texlib" or pairs[0][2] > 1):
                right = [
                    mosaics.score(method(image, count), truth)["accuracy"] for image, truth, count in pairs
                ]
                yield Result("Segmentation", data, name, right, partial(method, pairs[0][0], pairs[0][2]))


def region_table(run):
    seeds, image = np.zeros((512, 512), np.int32), texlib.datasets.builtin_textures()["gravel"]
    seeds.flat[np.random.default_rng(0).choice(seeds.size, 400, replace=False)] = range(1, 401)
    cells = expand_labels(seeds, 11)
    ours, theirs = texlib.describe_regions(image, cells).iloc[:, :4], baselines.region_table(image, cells)
    agrees = 100 * np.isclose(ours, theirs, 1e-9, 1e-12).all(axis=1)
    yield Result(
        "Region table", "400 cells", "texlib", agrees, partial(texlib.describe_regions, image, cells)
    )
    if run.baselines:
        yield Result(
            "Region table", "400 cells", "scikit-image", agrees, partial(baselines.region_table, image, cells)
        )


JOBS = [maps_of_other_images, maps_of_mosaics, land_cover, segmentation, region_table]
