"""From marks to maps: which method is chosen, how sure it is, and whole folders."""

import joblib
import numpy as np
import pandas as pd
import pytest
import rasterio
import tifffile
from PIL import Image
from scipy import ndimage
from sklearn.ensemble import ExtraTreesClassifier

from texlib import DefectDetector, TextureClassifier, datasets, map_texture, read_image, segment
from texlib.experiments.mosaics import scribbles
from texlib.learning.forest import as_forest
from texlib.segmentation import pixel_model

TEXTURES = datasets.builtin_textures()


def lamellae(seed, shape=(192, 192), noise=25):
    """Two phases about eight pixels wide, and the truth."""
    rng = np.random.default_rng(seed)
    truth = 1 + (ndimage.gaussian_filter(rng.normal(size=shape), 3) > 0)
    return (60 + 50 * truth + rng.normal(0, noise, shape)).clip(0, 255).astype(np.uint8), truth


def lines(truth, every=48):
    return truth * (np.arange(len(truth)) % every == every // 2)[:, None]


@pytest.fixture(scope="module")
def model():
    images, truths = zip(*map(lamellae, range(3)), strict=True)
    return TextureClassifier().fit(list(images), [*map(lines, truths)])


@pytest.mark.parametrize("marked", [lines, lambda truth: truth])
def test_fine_structure_is_mapped_in_another_image(marked):
    (image, truth), (other, expected) = lamellae(0), lamellae(9)
    assert np.mean(TextureClassifier().fit(image, marked(truth)).predict_map(other) == expected) > 0.92


def several_strokes(truth):
    is_inner = ndimage.morphological_gradient(truth, 25) == 0
    return lines(truth + 1, 96) * is_inner * (np.arange(truth.shape[1]) % 96 < 32)


@pytest.mark.parametrize("strokes", [scribbles, several_strokes])
def test_coarse_regions_are_mapped_with_the_same_default(strokes):
    image, truth = datasets.mosaic([TEXTURES[name] for name in ("brick", "grass", "gravel", "maze")], 4, 384)
    assert np.mean(segment(image, marks=strokes(truth)) == truth + 1) > 0.96


def test_a_crack_across_coarse_regions():
    image, truth = datasets.mosaic([TEXTURES[name] for name in ("brick", "grass", "gravel")], 3, 384)
    down, across = np.indices(truth.shape)
    crack = np.abs(down - 40 - 20 * np.sin(across / 30)) < 1.5
    marks = np.where(crack & (across < 120), 4, scribbles(truth) * ~crack)
    found = segment(np.where(crack, 10, 80 + image // 2), marks=marks)
    assert np.mean(found[crack] == 4) > 0.9 and np.mean(found == 4) < 2 * crack.mean()
    assert np.mean(found[~crack] == truth[~crack] + 1) > 0.93


@pytest.mark.parametrize("phase", [1, 2])
def test_a_frame_of_one_phase_is_that_phase(model, phase):
    frame = np.random.default_rng(0).normal(60 + 50 * phase, 25, (128, 128)).clip(0, 255).astype(np.uint8)
    assert np.mean(model.predict_map(frame) == phase) > 0.9


def test_probabilities_and_held_out_accuracy_are_honest():
    images, truths = zip(*(lamellae(seed, noise=70) for seed in range(4)), strict=True)
    model = TextureClassifier().fit(list(images[:3]), [*map(lines, truths[:3])])
    shares, found = model.predict_map_proba(images[3]), model.predict_map(images[3])
    np.testing.assert_allclose(shares.sum(axis=-1), 1, rtol=1e-5)
    np.testing.assert_array_equal(model.classes_[shares.argmax(axis=-1)], found)
    is_right = found == truths[3]
    assert is_right.mean() < 0.9 and shares.max(axis=-1).mean() == pytest.approx(is_right.mean(), abs=0.05)
    for name, accuracy in model.class_accuracy_.items():
        assert accuracy == pytest.approx(is_right[truths[3] == name].mean(), abs=0.07)


def test_strokes_that_mean_nothing_are_not_learnt_by_heart():
    marks = np.zeros((512, 512), int)
    for k, label in enumerate(np.random.default_rng(0).permutation(24) % 2):
        marks[40 + 80 * (k // 4) :, 30 + 125 * (k % 4) :][:3, :40] = label + 1
    assert np.mean([*TextureClassifier().fit(TEXTURES["sand"], marks).class_accuracy_.values()]) < 0.75


def test_one_stroke_has_no_accuracy_and_whole_images_have_probabilities():
    pair = [TEXTURES[name][:128, :128] for name in ("sand", "weave")]
    image, truth = np.hstack(pair), np.indices((128, 256))[1] // 128
    assert np.isnan([*TextureClassifier().fit(image, scribbles(truth)).class_accuracy_.values()]).all()
    whole, holed = TextureClassifier().fit(pair, ["a", "b"]), np.ma.array(image, mask=np.eye(128, 256))
    shares = whole.predict_map_proba(holed)
    np.testing.assert_array_equal(shares.mask.all(axis=-1), holed.mask)
    assert (whole.classes_[shares.argmax(axis=-1)] == whole.predict_map(holed)).all()


@pytest.mark.parametrize("shape", [(192, 192), (1100, 300)])
def test_marked_pixels_keep_even_wrong_marks_through_saving_and_files(shape, tmp_path):
    image, truth = lamellae(0, shape)
    marks = lines(truth)
    marks[-9, :20] = 3 - truth[-9, :20]
    joblib.dump(TextureClassifier().fit(image, marks), tmp_path / "model")
    model, is_marked = joblib.load(tmp_path / "model"), marks > 0
    tifffile.imwrite(tmp_path / "in.tif", image)
    from_file = read_image(map_texture(tmp_path / "in.tif", tmp_path / "out.tif", model))
    np.testing.assert_array_equal(from_file, model.predict_map(image))
    np.testing.assert_array_equal(from_file[is_marked], marks[is_marked])
    assert (model.predict_map_proba(image)[is_marked].max(axis=-1) == 1).all()
    assert (model.predict_map(image ^ 1) != marks)[is_marked].any()  # which is another image


def test_tiles_leave_no_seams(model, monkeypatch):
    image = lamellae(5, (300, 601))[0]
    whole = model.predict_map_proba(image)
    monkeypatch.setattr(pixel_model, "TILE", 160)
    # The widest blur's last tail is cut, which may turn one tree.
    assert np.abs(model.predict_map_proba(image) - whole).max() < 0.05


def test_turned_strokes_with_rotation_invariance():
    corduroy, sand = TEXTURES["corduroy"][:256, :128], TEXTURES["sand"][:256, :128]
    marks = scribbles(np.indices((256, 256))[1] // 128)
    model = TextureClassifier(rotation_invariant=True).fit(np.hstack([corduroy, sand]), marks)
    assert np.mean(model.predict_map(np.rot90(TEXTURES["corduroy"][256:])) == 1) > 0.95


def test_all_of_a_large_image_teaches():
    grass, sand, weave = (np.tile(TEXTURES[name], (4, 4)) for name in ("grass", "sand", "weave"))
    middle = np.pad(np.ones((1280, 1280), bool), 384)
    model = TextureClassifier().fit([np.ma.array(grass, mask=middle), np.where(middle, sand, weave)], [0, 1])
    for name, label in {"grass": 0, "sand": 1, "weave": 1}.items():
        assert np.mean(model.predict_map(TEXTURES[name]) == label) > 0.95


def test_the_forest_is_scikit_learns():
    rows = np.random.default_rng(0).normal(size=(501, 6)).astype(np.float32)
    fitted = ExtraTreesClassifier(5, min_samples_leaf=3, random_state=0).fit(rows[:300], np.arange(300) % 3)
    np.testing.assert_allclose(
        as_forest(fitted.estimators_).probabilities(rows), fitted.predict_proba(rows), atol=1e-6
    )


def test_a_folder_gives_maps_and_areas_and_names_the_damaged_file(model, tmp_path):
    image, scans = lamellae(7)[0], tmp_path / "scans"
    (scans / "day 2").mkdir(parents=True)
    for name in "a.png", "a.bmp", "day 2/b.png":
        Image.fromarray(image).save(scans / name)
    (scans / "broken.png").write_bytes((scans / "a.png").read_bytes()[:900])
    with pytest.warns(UserWarning, match=r"1 of 4 images.*broken\.png"):
        table = map_texture(scans, scans / "maps", model)
    expected = model.predict_map(image)
    for name in "a.png.tif", "a.bmp.tif", "day 2/b.tif":
        np.testing.assert_array_equal(read_image(scans / "maps" / name), expected)
    own = table[table.file == "day 2/b.png"].set_index("class")
    assert own.share.to_dict() == {k: np.mean(expected == k) for k in (1, 2)} and own.area.isna().all()
    assert table.dropna(subset="error").file.tolist() == ["broken.png"]
    assert pd.read_csv(scans / "maps/areas.csv").pixels.sum() == 3 * image.size
    with pytest.raises(FileExistsError, match="overwrite"):
        map_texture(scans, scans / "maps", model)
    with pytest.raises(ValueError, match="folder of their own"):
        map_texture(scans, scans, model, overwrite=True)
    with pytest.warns(UserWarning, match="1 of 4"):  # the maps are not mapped in turn
        map_texture(scans, scans / "maps", model, overwrite=True)


def test_areas_are_in_the_units_that_files_declare(model, tmp_path):
    image, scans = lamellae(7, (64, 64))[0], tmp_path / "scans"
    scans.mkdir()
    tifffile.imwrite(scans / "imagej.tif", image, imagej=True, resolution=(2, 4), metadata={"unit": "micron"})
    sizes = {"PhysicalSizeX": 200, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 3}
    tifffile.imwrite(scans / "ome.tif", image, ome=True, metadata=sizes)
    for name, dots in {"scanner": 254, "screen": 72}.items():
        tifffile.imwrite(scans / f"{name}.tif", image, resolution=(dots, dots), resolutionunit="inch")
    for name, crs in {"metres": "EPSG:32633", "feet": "EPSG:2222", "degrees": "EPSG:4326"}.items():
        place = {"crs": crs, "transform": rasterio.Affine(0.5, 0, 9, 0, -0.5, 50)}
        with rasterio.open(scans / f"{name}.tif", "w", "GTiff", 64, 64, 1, dtype="uint8", **place) as file:
            file.write(image, 1)
    table = map_texture(scans, tmp_path / "maps", model).dropna(subset="unit")
    assert (table.groupby(["file", "unit"]).area.sum() / image.size).to_dict() == pytest.approx(
        {
            ("feet.tif", "m²"): 0.25 * 0.3048**2,
            ("imagej.tif", "µm²"): 1 / 8,
            ("metres.tif", "m²"): 0.25,
            ("ome.tif", "µm²"): 0.6,
            ("scanner.tif", "mm²"): 0.01,
        }
    )


@pytest.mark.filterwarnings("ignore:.*too few to confirm")
def test_a_folder_with_a_detector(tmp_path):
    (tmp_path / "in").mkdir()
    Image.fromarray(image := TEXTURES["sand"][:128, :128]).save(tmp_path / "in/a.png")
    detector = DefectDetector().fit(TEXTURES["sand"][128:])
    (written,) = map_texture(tmp_path / "in", tmp_path / "out", detector)["map"]
    np.testing.assert_allclose(read_image(written), detector.defect_map(image), rtol=1e-5)
