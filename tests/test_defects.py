import joblib
import numpy as np
import pytest
import tifffile
from scipy import ndimage
from sklearn.exceptions import NotFittedError

from texlib import DefectDetector, datasets, map_texture
from texlib.experiments.inspection import KINDS, planted

pytestmark = pytest.mark.filterwarnings("ignore:.*too few to confirm")


def cloth(size, seed):
    field = datasets.gmrf(size, {(0, 1): 0.47}, seed)
    weave = 12 * np.sin(np.arange(field.shape[1]) * 0.9 + seed)
    return (140 + weave + 8 * (field - field.mean()) / field.std()).astype(np.uint8)


GOOD = [cloth(128, seed) for seed in range(60)]
CLEAN = cloth(160, 100)


@pytest.fixture(scope="module")
def detector():
    return DefectDetector().fit(GOOD)


@pytest.mark.parametrize("kind", KINDS)
def test_a_defect_is_found_mapped_and_boxed(detector, kind):
    image, mask = planted(CLEAN, kind)
    assert detector.predict([CLEAN, image]).tolist() == [1, -1]
    assert ndimage.distance_transform_edt(~mask).flat[detector.defect_map(image).argmax()] <= 4
    top, left, height, width, score = next(detector.find_defects(image).itertuples(index=False))
    # A patch's rim is half normal surface to a filter of its size, and may fall outside the box.
    assert (
        mask[top : top + height, left : left + width].sum() > (0.8 if kind == "patch" else 0.9) * mask.sum()
    )
    assert max(height, width) < 2 * np.ptp(np.argwhere(mask), axis=0).max() + 32
    assert score == pytest.approx(detector.score_samples(image)[0])
    assert detector.find_defects(CLEAN).empty


@pytest.mark.parametrize("corner", [(0, 0), (0, 131), (98, 60), (98, 131)])
def test_the_map_lines_up_at_the_edges_of_an_odd_size(detector, corner):
    image = CLEAN[:101, :134].copy()
    image[corner[0] : corner[0] + 3, corner[1] : corner[1] + 3] = 20
    found = detector.defect_map(image)
    assert found.shape == image.shape
    # The map has cells of 4 pixels, and the last is held to a higher threshold, so the next may be the peak.
    assert np.abs(np.subtract(np.unravel_index(found.argmax(), found.shape), corner) - 1).max() <= 6


def test_exposure_depth_and_shading_are_no_defects(detector):
    down, across = np.indices(CLEAN.shape) / 160 - 0.5
    forms = [CLEAN / 255, CLEAN.astype(np.uint16) * 200, np.dstack([CLEAN] * 3)]
    np.testing.assert_allclose(detector.score_samples(forms), detector.score_samples(CLEAN)[0], atol=0.01)
    assert (detector.predict([CLEAN * (1 + 0.5 * across), CLEAN * (1 - down**2 - across**2)]) == 1).all()


def test_another_surface_and_a_blank_patch_are_defects(detector):
    blank = CLEAN.copy()
    blank[50:90, 60:100] = 140
    assert (detector.predict([datasets.builtin_textures()["sand"][:128, :128], blank]) == -1).all()


def test_an_edge_that_the_good_images_show_is_no_defect():
    framed = [image * np.where(np.arange(128) < 8 + k % 5, 0.3, 1) for k, image in enumerate(GOOD)]
    fitted = DefectDetector().fit(framed[:40])
    assert np.mean(fitted.predict(framed[40:]) == 1) >= 0.9
    assert fitted.predict(planted(framed[41], "speck")[0]) == -1


@pytest.mark.parametrize("size", [64, 128, 320])
def test_false_alarms_follow_the_rate_asked_and_do_not_grow_with_size(size):
    verdicts = DefectDetector(0.2).fit(GOOD).predict([cloth(size, 1000 + seed) for seed in range(80)])
    # For larger images than the good ones, the tails are extrapolated, and err on the side of silence.
    assert (0.05 if size <= len(GOOD[0]) else 0.02) < np.mean(verdicts == -1) < 0.35


def test_masked_pixels_have_no_effect_and_hide_nothing(detector):
    mask = np.hypot(*(np.indices(CLEAN.shape) - 30)) < 22
    first, second = (np.ma.array(np.where(mask, value, CLEAN), mask=mask) for value in (0, 255))
    assert detector.predict(first) == 1
    np.testing.assert_array_equal(detector.defect_map(first), detector.defect_map(second))
    np.testing.assert_array_equal(np.isnan(detector.defect_map(first)), mask)
    assert detector.predict(np.ma.array(planted(CLEAN, "speck")[0], mask=mask)) == -1


def test_a_stain_of_the_same_brightness():
    def coloured(image, seed):
        noise = np.random.default_rng(seed).normal(0, 2, (*image.shape, 3))
        return (image[..., None] * (1.1, 1, 0.8) + noise).astype(np.uint8)

    fitted = DefectDetector().fit(list(map(coloured, GOOD[:20], range(20))))
    clean = coloured(CLEAN, 99)
    stained = clean.copy()
    stained[70:78, 70:78] = stained[70:78, 70:78] * (1.12, 0.93, 1)
    assert fitted.predict([clean, stained]).tolist() == [1, -1]


def test_one_image_is_enough_and_it_says_so(tmp_path):
    with pytest.warns(UserWarning, match="too few to confirm a false alarm rate of 0.01, which takes 100"):
        joblib.dump(DefectDetector().fit(cloth(256, 7)), tmp_path / "model")
    assert joblib.load(tmp_path / "model").predict([CLEAN, planted(CLEAN, "line")[0]]).tolist() == [1, -1]


def test_a_mapped_file_is_the_same_and_has_no_seams(detector, tmp_path):
    image = cloth((700, 1100), 5)
    image[511:514, 511:514] = 60
    tifffile.imwrite(tmp_path / "strip.tif", image, tile=(128, 128))
    found = tifffile.imread(map_texture(tmp_path / "strip.tif", tmp_path / "map.tif", detector))
    np.testing.assert_array_equal(found, detector.defect_map(image))
    assert len(detector.find_defects(image)) == 1
    jumps = np.abs(np.diff(found[:480], axis=1)).mean(axis=0)
    assert jumps[511] < 5 * jumps.mean()


def test_bad_input_is_named(detector):
    with pytest.raises(NotFittedError):
        DefectDetector().predict(CLEAN)
    with pytest.raises(ValueError, match="between 0 and 1"):
        DefectDetector(5).fit(GOOD)
    with pytest.raises(ValueError, match="image 1 is smaller than 32×32"):
        detector.predict([CLEAN, CLEAN[:20]])
    with pytest.raises(ValueError, match="too few valid pixels"):
        detector.predict(np.full((64, 64), np.nan))
