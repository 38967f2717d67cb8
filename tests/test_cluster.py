import os

import dask.array as da
import joblib
import numpy as np
import pandas as pd
import pytest
import tifffile
from distributed import Client, LocalCluster
from helpers import assert_same, tiles
from PIL import Image

import texlib
from texlib._core.jobs import for_each


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def test_work_runs_in_the_workers(client):
    with joblib.parallel_config(backend="dask"):
        assert set(for_each(os.getpid, [()] * 20)) <= set(client.run(os.getpid).values())


def test_indexing_and_comparison_equal_local_results(client, tmp_path, textures):
    for name in ("grass", "gravel", "brick"):
        (tmp_path / name).mkdir()
        for k, tile in enumerate(tiles(textures[name], 64)[:5]):
            Image.fromarray(tile).save(tmp_path / name / f"{k}.png")

    def work(name):
        index = texlib.TextureIndex(tmp_path / name)
        index.add(tmp_path)
        ranking = texlib.compare_features(tmp_path, features=["LBP/C", "SAC", "gmrf"])
        return index.search(textures["grass"]).to_frame(), ranking.predictions

    local = work("local")
    with joblib.parallel_config(backend="dask"):
        for remote, expected in zip(work("remote"), local, strict=True):
            pd.testing.assert_frame_equal(remote, expected)


def test_maps_are_computed_and_saved_with_a_cluster(client, tmp_path, textures):
    image = np.ma.masked_equal(textures["grass"][:99, :99], 50)
    tifffile.imwrite(tmp_path / "a.tif", image.data, extratags=[(42113, "s", 0, "50")])
    for lazy in da.from_array(image, 40), texlib.read_tiled(tmp_path / "a.tif").rechunk(40):
        assert_same(client.compute(texlib.circular_lbp(lazy)).result(30), texlib.circular_lbp(image))
    saved = texlib.read_image(texlib.map_texture(tmp_path / "a.tif", tmp_path / "b.tif", window=7))
    assert_same(saved[3:-3, 3:-3], texlib.describe(image, "glcm", 7, 1)[..., 0].astype("f4"))
