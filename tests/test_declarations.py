"""What a file declares is applied or refused: scale, bands' names and order, grids, and further pages."""

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasters import PLACE, save

import texlib
from texlib import TextureClassifier, describe_regions, map_texture, read_image

pytestmark = pytest.mark.filterwarnings(
    "ignore::rasterio.errors.NotGeoreferencedWarning", "ignore:.*too few to"
)
RIGHT = np.tile(np.arange(128) >= 60, (96, 1))
STEPS = np.array([0, 90, -60, 0])[:, None, None]
BANDS = (np.random.default_rng(0).normal(600, 30, (4, 96, 128)) + STEPS * RIGHT).astype(np.int16)
NAMES = ("B2", "B5", "B11", None)
MARKS = np.zeros((96, 128), np.uint8)
MARKS[30:60, 20:23], MARKS[30:60, 100:103] = 1, 2


def scene(path, order=(0, 1, 2, 3), added=0, names=NAMES):
    declared = {"descriptions": [names[k] for k in order], "offsets": [-added] * 4}
    return save(path, *BANDS[list(order)] + added, declare=declared)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return scene(tmp_path_factory.mktemp("scenes") / "first.tif")


@pytest.fixture(scope="module")
def model(first):
    return TextureClassifier().fit(first, MARKS)


def test_scale_and_offset_apply_after_no_data(tmp_path):
    stored = np.array([[0, 10], [20, 30]], np.uint16)
    path = save(tmp_path / "a.tif", stored, nodata=0, declare={"scales": [0.5], "offsets": [-5]})
    assert read_image(path).tolist() == texlib.read_tiled(path).compute().tolist() == [[None, 0], [5, 10]]
    Image.fromarray(stored).save(path := tmp_path / "a.png")
    band = '<PAMRasterBand band="1"><NoDataValue>30</NoDataValue><Scale>2</Scale></PAMRasterBand>'
    (tmp_path / "a.png.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    assert read_image(path).tolist() == [[0, 20], [40, None]]


def test_imagejs_calibration(tmp_path):
    path, stored = tmp_path / "a.tif", np.array([[32767, 32770]], np.uint16)
    tifffile.imwrite(path, stored, imagej=True, metadata={"cf": 0, "c0": -32768.0, "c1": 1.0})
    assert read_image(path).tolist() == [[-1, 2]]
    tifffile.imwrite(path, stored, imagej=True, metadata={"cf": 21})
    with pytest.raises(ValueError, match="curve"):
        read_image(path)


@pytest.mark.parametrize("change", [{"added": 1000}, {"order": (3, 1, 0, 2)}])
def test_a_scene_stored_in_another_way_gets_the_same_map(change, first, model, tmp_path):
    expected, other = model.predict_map(first), scene(tmp_path / "other.tif", **change)
    assert np.mean(expected == 1 + RIGHT) > 0.95 and model.band_names_ == ("B2", "B5", "B11", "")
    assert_array_equal(model.predict_map(other), expected)
    assert_array_equal(read_image(map_texture(other, tmp_path / "map.tif", model)), expected)


def test_every_fitted_model_keeps_to_its_bands(first, model, tmp_path):
    shuffled = scene(tmp_path / "shuffled.tif", (2, 3, 1, 0))
    renamed = scene(tmp_path / "renamed.tif", names=("B2", "B5", "B12", None))
    descriptor = texlib.TextureDescriptor(channel_axis=-1).fit([first, shuffled])
    assert descriptor.get_feature_names_out()[7].startswith("B5_")
    for call in (
        texlib.DefectDetector().fit([first, shuffled]).defect_map,
        descriptor.transform,
        model.predict_map,
    ):
        assert_array_equal(call(shuffled), call(first))
        with pytest.raises(ValueError, match="B12"):
            call(renamed)
    with pytest.raises(ValueError, match="B12"):
        map_texture(renamed, tmp_path / "map.tif", model)


@pytest.mark.parametrize(
    "declared",
    [
        {"colorinterp": [ColorInterp.blue, ColorInterp.green, ColorInterp.red]},
        {"descriptions": ["Blue", "Green", "Red"]},
    ],
)
def test_blue_green_red_is_colour(declared, tmp_path):
    path = save(tmp_path / "a.tif", *BANDS[:3], declare=declared)
    assert_array_equal(read_image(path, color=True), np.dstack(BANDS[2::-1]))
    assert_allclose(read_image(path), np.dstack(BANDS[:3]) @ [0.114, 0.587, 0.299], atol=0.51)


def test_each_ome_series_has_its_own_names(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as file:
        for names in ["DAPI", "GFP"], ["GFP", "DAPI"]:
            file.write(BANDS[:2], metadata={"axes": "CYX", "Channel": {"Name": names}})
    for page, name in enumerate(["DAPI_asm", "GFP_asm"]):
        with rasterio.open(
            map_texture(path, tmp_path / f"{page}.tif", step=16, page=page, band="all")
        ) as file:
            assert file.descriptions[0] == name


def test_control_points_without_a_system_and_the_place_of_any_codec_are_kept(tmp_path):
    points = [GroundControlPoint(row, column, column, -row) for row, column in [(0, 0), (8, 40), (80, 16)]]
    source = save(tmp_path / "a.tif", BANDS[0], transform=None, crs=rasterio.CRS(), gcps=points)
    with rasterio.open(map_texture(source, tmp_path / "b.tif")) as file:
        assert [point.x for point in file.gcps[0]] == [0, 40, 16]
    tags = [(33550, "d", 3, (10, 10, 0)), (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0))]
    tifffile.imwrite(source, BANDS[0].astype("u2"), compression="jpegxl", extratags=tags)
    with rasterio.open(map_texture(source, tmp_path / "c.tif")) as file:
        assert file.transform == PLACE


def test_marks_are_put_on_the_images_grid(first, model, tmp_path):
    shifted = save(
        tmp_path / "shifted.tif", MARKS[10:, 10:], transform=PLACE * rasterio.Affine.translation(10, 10)
    )
    finer = save(
        tmp_path / "finer.tif", MARKS.repeat(2, 0).repeat(2, 1), transform=PLACE * rasterio.Affine.scale(0.5)
    )
    for marks in shifted, finer:
        assert describe_regions(first, marks).equals(describe_regions(first, MARKS))
    assert_array_equal(TextureClassifier().fit(first, shifted).predict_map(first), model.predict_map(first))
    away = {"transform": PLACE * rasterio.Affine.translation(60, 0)}
    for options, cause in ({"crs": "EPSG:32634"}, "coordinate system"), (away, "label 2"):
        with pytest.raises(ValueError, match=cause):
            texlib.segment(first, marks=save(tmp_path / "wrong.tif", MARKS, **options))


@pytest.mark.parametrize("kind", ["pages", "slices", "frames"])
def test_further_pages_are_bands_or_are_refused(kind, tmp_path):
    stack, path = (BANDS // 4).astype(np.uint8), tmp_path / ("a.png" if kind == "frames" else "a.tif")
    if kind == "slices":
        tifffile.imwrite(path, stack, imagej=True, metadata={"axes": "ZYX"})
    else:
        Image.fromarray(stack[0]).save(path, save_all=True, append_images=[*map(Image.fromarray, stack[1:])])
    assert_array_equal(
        describe_regions(path, MARKS, channel_axis=0), describe_regions(stack, MARKS, channel_axis=0)
    )
    assert_array_equal(
        texlib.measure(path, "LBP", channel_axis=0), texlib.measure(stack, "LBP", channel_axis=0)
    )
    for call in (
        lambda: describe_regions(path, MARKS),
        lambda: describe_regions(stack[0], path),
        lambda: texlib.segment(path),
        lambda: texlib.describe(path),
        lambda: map_texture(path, tmp_path / "map.tif"),
    ):
        with pytest.raises(ValueError, match="4 pages or slices"):
            call()
    with pytest.warns(UserWarning, match="4 pages"):
        assert texlib.TextureIndex(tmp_path / "index").add(path).added == 0


def test_overviews_and_masks_are_no_further_pages(tmp_path):
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(save(tmp_path / "a.tif", BANDS[0], mask=RIGHT), "r+") as file,
    ):
        file.build_overviews([2])
    assert texlib.measure(tmp_path / "a.tif", "LBP").mask[:, 60:].all()
    assert_array_equal(read_image(tmp_path / "a.tif", page=1).mask, RIGHT[::2, ::2])


def test_a_colour_jpeg_is_mapped_in_colour(textures, tmp_path):
    tints = np.array([(1.3, 0.85, 1), (0.7, 1.15, 1)])[RIGHT.astype(int)]
    Image.fromarray(((60 + textures["sand"][:96, :128, None] / 2) * tints).astype("u1")).save(
        path := tmp_path / "a.jpg"
    )
    model = TextureClassifier().fit(path, MARKS)
    assert_array_equal(read_image(map_texture(path, tmp_path / "map.tif", model)), model.predict_map(path))
