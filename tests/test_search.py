"""Queries at other sizes, outlines and feedback, with the default method."""

import numpy as np
import pytest
from PIL import Image

import texlib
from texlib.experiments import search
from texlib.retrieval.spreading import spread

SCENES = texlib.datasets.builtin_scenes()


@pytest.fixture(scope="module")
def index():
    with search.indexed(SCENES) as index:
        yield index


@pytest.mark.parametrize("factor", [0.5, 0.6, 0.8, 1.2, 1.7, 2])
@pytest.mark.parametrize("name", ["camera", "coffee", "astronaut"])
def test_a_resized_crop_is_found_and_outlined(index, name, factor):
    side = round(160 * factor)
    hit = index.search(np.asarray(Image.fromarray(SCENES[name][200:360, 190:350]).resize((side, side))))[0]
    assert search.place(hit) == list(SCENES).index(name)
    assert np.allclose((hit.top + hit.height / 2, hit.left + hit.width / 2), (280, 270), atol=32)
    assert hit.height < 200


def test_outlines_overlap_the_box_that_was_cut(index):
    large = {name: image for name, image in SCENES.items() if min(image.shape) >= 256}
    with search.indexed(large) as own:
        assert np.mean(search.outline_overlaps(own, large).overlap >= 0.5) >= 0.9
    hits = index.search(index.paths[2], box := (13, 17, 33, 90))
    assert hits[0] == (str(index.paths[2]), 0, *box) and hits.refine(hits[0], hits[1])[0].box == box


def test_a_texture_smaller_than_the_query_keeps_a_small_outline(textures):
    photo = textures["sand"].copy()
    photo[128:256, 256:384] = textures["maze"][:128, :128]
    with search.indexed({"photo": photo} | dict(textures)) as index:
        hits = index.search(textures["maze"][128:, 128:], top=2)
    top, left, height, width = next(hit.box for hit in hits if search.place(hit) == 0)
    assert top >= 96 and left >= 224 and top + height <= 288 and left + width <= 416


@pytest.mark.parametrize("color", [False, True])
def test_masks_colour_and_depth_survive_resizing(color):
    photos = texlib.datasets.builtin_scenes(True)
    query = np.asarray(Image.fromarray(photos["coffee"][100:300, 200:400]).resize((360, 360)))
    holed = np.ma.array(query.astype(np.uint16) * 257)
    holed[:40, :40] = np.ma.masked
    with search.indexed(photos, color=color) as index:
        for image in query, holed, query / 255:
            hit = index.search(image)[0]
            assert search.place(hit) == list(photos).index("coffee") and hit.height < 260


def test_relevance_follows_a_chain_and_not_a_gap():
    """The chain's far end is further from the mark than the clump is."""
    angles = np.r_[np.linspace(0, 0.6, 30), np.linspace(-0.5, -0.55, 90)]
    vectors = np.column_stack([np.cos(angles), np.sin(angles)])
    relevance, _ = spread(vectors[:1], np.array([True]), vectors[1:])
    assert relevance[:30].min() > 0.05 > relevance[30:].max()
