"""No call loses a file or a name, or takes an option and ignores it."""

import csv
from xml.etree import ElementTree

import joblib
import numpy as np
import pandas as pd
import pytest
import rasterio
import tifffile
from PIL import Image

import texlib
from texlib import TextureClassifier, datasets, describe, describe_regions, map_texture

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
HALVES = [datasets.builtin_textures()[name][:64, :64] for name in ("corduroy", "sand")]
IMAGE = np.hstack(HALVES)
DEEP = 1000 + IMAGE.astype(np.uint16)
WORLD_FILE = "10\n0\n0\n-10\n500005\n3999995\n"


@pytest.fixture(scope="module")
def model():
    return TextureClassifier().fit(HALVES, ["a\x01", "b<&"])


@pytest.mark.parametrize(
    ("source", "target"),
    [("x.tif.ovr", "x.tif"), ("x.tif.MSK", "x.tif"), ("x.tif", "x.tif.msk")],
)
def test_a_map_never_deletes_or_masks_its_source(source, target, tmp_path):
    tifffile.imwrite(tmp_path / source, IMAGE)
    with pytest.raises(FileExistsError, match="source"):
        map_texture(tmp_path / source, tmp_path / target, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == [source]


def test_a_stale_world_file_goes_but_another_images_stays(tmp_path):
    tifffile.imwrite(source := tmp_path / "source.tif", IMAGE)
    (tmp_path / "map.tfw").write_text(WORLD_FILE)
    with rasterio.open(map_texture(source, tmp_path / "map.tif")) as file:
        assert file.transform.is_identity
    (tmp_path / "photo.wld").write_text(WORLD_FILE)
    Image.fromarray(IMAGE).save(tmp_path / "photo.png")
    with pytest.raises(FileExistsError, match=r"places photo\.png"):
        map_texture(source, tmp_path / "photo.tif")
    assert (tmp_path / "photo.wld").exists()


@pytest.mark.parametrize("name", ["a\r=1+1", "a\n=1+1", 'a"\r\n=1', "a,=1"])
def test_a_name_stays_one_cell(name, tmp_path):
    texlib.write_csv(pd.DataFrame({name: [name], "b": [1]}), tmp_path / "a.csv")
    with open(tmp_path / "a.csv", newline="") as file:
        assert list(csv.reader(file)) == [[name, "b"], [name, "1"]]


def test_any_class_name_gives_valid_xml(model, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", IMAGE)
    map_texture(tmp_path / "a.tif", tmp_path / "b.tif", model)
    assert [each.text for each in ElementTree.parse(tmp_path / "b.tif.aux.xml").iter("Category")] == [
        r"a\x01",
        "b<&",
    ]


def test_a_plot_is_saved_where_and_as_its_name_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, start in ("a.pdf", b"%PDF"), (tmp_path / "a.PNG", b"\x89PNG"):
        texlib.plots.gallery({"a": IMAGE}).save(name)
        assert (tmp_path / name).read_bytes().startswith(start)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_joblibs_multiprocessing_back_end(tmp_path):
    for k, half in enumerate(HALVES):
        Image.fromarray(half).save(tmp_path / f"{k}.png")
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        assert texlib.TextureIndex(tmp_path / "index").add(tmp_path).added == 2


@pytest.mark.parametrize(
    "call",
    [
        lambda path, model: map_texture(path, path.with_name("b.tif"), model, window=15),
        lambda path, model: map_texture(path, path.with_name("b.tif"), model, min_valid=0.9),
        lambda path, model: map_texture(path, path.with_name("b.tif"), model, levels=8),
        lambda path, _: texlib.read_image(path, band="all", color=True),
        lambda path, _: texlib.TextureDescriptor("gmrf", levels=8).fit(path),
        lambda path, _: texlib.TextureDescriptor("glcm", options={"levels": 4}, levels=8).fit(path),
        lambda path, _: texlib.TextureHistogram("LBP", bins=8).fit(path),
        lambda path, _: texlib.TextureEmbedding(color=True, channel_axis=-1).fit_transform(path),
        lambda path, _: TextureClassifier().fit(path, IMAGE // 128 + 1, groups=[0]),
    ],
)
def test_an_option_without_effect_is_refused(call, model, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", IMAGE)
    with pytest.raises(TypeError, match=r"no effect|no option|both"):
        call(tmp_path / "a.tif", model)


@pytest.mark.parametrize(
    "call",
    [
        lambda path, **given: describe(path, "glcm", **given),
        lambda path, **given: describe_regions(path, 0 * IMAGE + 1, **given),
        lambda path, **given: texlib.TextureDescriptor("glcm", **given).fit(path),
        lambda path, **given: map_texture(path, path.with_name("b.tif"), **given),
    ],
)
def test_a_range_that_holds_no_value_is_refused(call, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", DEEP)
    with pytest.raises(ValueError, match="none of the grey values"):
        call(tmp_path / "a.tif", range=(0, 256))
    call(tmp_path / "a.tif", range=(0, 1100))


def test_the_range_is_that_of_the_regions_and_is_saved(rng, tmp_path):
    image, labels = rng.integers(90, 110, (1024, 1024), np.uint16), np.zeros((1024, 1024), int)
    image[:12, :12], labels[:12, :12] = rng.integers(20000, 30000, (12, 12)), 1
    assert describe_regions(image, labels).attrs["range"] == (image[:12, :12].min(), image[:12, :12].max())
    labels[100:] = 2  # beside this, the bright cell is as rare as hot pixels
    assert describe_regions(image, labels).contrast[1] > 10
    table = describe_regions(np.stack([DEEP, 2 * DEEP]), 1 + IMAGE // 128, channel_axis=0)
    texlib.write_csv(table, tmp_path / "a.csv")
    saved = pd.read_csv(tmp_path / "a.csv")
    assert list(zip(saved.range_low, saved.range_high, strict=True)) == 2 * list(
        table.attrs["range"].values()
    )
    again = describe_regions(
        2 * DEEP, 1 + IMAGE // 128, range=saved.loc[1, ["range_low", "range_high"]].tolist()
    )
    np.testing.assert_allclose(again.contrast, saved.contrast[1::2])
