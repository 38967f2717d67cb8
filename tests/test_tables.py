"""The tables' protocols against plain NumPy and SciPy, and as tools for a user's own textures."""

import naive
import numpy as np
import pytest
from PIL import Image
from scipy.special import rel_entr
from scipy.stats import chi2_contingency

import texlib
from texlib import plots
from texlib.experiments import charts, sampling, set1, set2, sources, tables, workspace
from texlib.experiments.pages import Table
from texlib.experiments.sources import ImageSet


@pytest.fixture(scope="module")
def shapes(textures):
    portrait, landscape, square = (
        textures["brick"][:150, :40],
        textures["gravel"][:40, :150],
        textures["grass"],
    )
    return ImageSet("mine", {"portrait": portrait, "landscape": landscape, "square": square[:70, :70]})


def plain_histograms(images, boxes):
    """Eight equal-frequency bins of DIFFX, for each whole image and each box."""
    values = [naive.measure(texlib.normalize(image, "paper"), "DIFFX") for image in images.values()]
    pooled = np.concatenate([each[~np.isnan(each)] for each in values])
    cuts = np.unique(np.quantile(pooled, np.arange(1, 8) / 8, method="inverted_cdf"))

    def count(part):
        return np.bincount(np.searchsorted(cuts, part[~np.isnan(part)]), minlength=len(cuts) + 1)

    parts = [values[k][top : top + side, left : left + side] for k, top, left, side, _ in boxes]
    return np.array(list(map(count, values))), np.array(list(map(count, parts)))


def test_set_1_equals_a_plain_implementation(shapes):
    boxes, confusion = sampling.at_random(shapes, 12, 40, 0).boxes, np.zeros((3, 3), int)
    models, samples = plain_histograms(shapes, boxes)
    for own, sample in zip(boxes[:, 0], samples, strict=True):
        rest = np.maximum(models - np.outer(np.arange(3) == own, sample), 1)
        confusion[
            own, rel_entr(sample / sample.sum(), rest / rest.sum(1, keepdims=True)).sum(1).argmin()
        ] += 1
    row = set1.errors(shapes, "DIFFX", 12, 40, ["paper"], bins=8).iloc[0]
    assert np.array_equal(row.confusion, confusion) and row.error == pytest.approx(
        100 - confusion.trace() / 1.2
    )
    assert row.error > 0


def test_set_2_equals_a_plain_implementation(shapes):
    boxes, confusion = sampling.disjoint(shapes, 12, 15, 2).boxes, np.zeros((3, 3), int)
    samples = np.maximum(plain_histograms(shapes, boxes)[1], 1)
    for k, sample in enumerate(samples):
        g = np.array([chi2_contingency([sample, other], False, "log-likelihood")[0] for other in samples])
        g[k] = np.inf
        confusion[boxes[k, 0], boxes[g.argmin(), 0]] += 1
    row = set2.errors(shapes, "DIFFX", 15, 1, ["paper"], bins=8, size=12).iloc[0]
    assert np.array_equal(row.confusion, confusion) and row.error > 0


def test_samples_reach_every_part_of_any_shape_and_avoid_gaps(shapes):
    holed = np.ma.MaskedArray(shapes["landscape"], np.zeros((40, 150), bool))
    holed[:, 60:80] = np.ma.masked
    images = {"a/1": shapes["portrait"], "a/2": holed, "b": shapes["square"]}
    for samples in sampling.at_random(images, 12, 500, 0), sampling.disjoint(images, 12, 30, 2):
        assert np.array_equal(samples.truth, samples.boxes[:, 0] // 2)
        for k, image in enumerate(images.values()):
            own = samples.boxes[samples.boxes[:, 0] == k, 1:]
            assert all(np.ma.count(sources.crop(image, box)) == 144 for box in own)
            assert ((own[:, :2].max(axis=0) + 12) / image.shape > 0.8).all()


def spread(image):
    return np.abs(image - np.roll(image, 2, axis=1))


@pytest.mark.parametrize("errors", [set1.errors, set2.errors])
def test_own_folder_bins_and_functions(errors, textures, tmp_path):
    for name, box in {
        "brick": (0, 0, 400, 110),
        "$a_b$/1": (0, 0, 90, 300),
        "$a_b$/2": (99, 0, 70, 70),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(sources.crop(textures["brick" if name == "brick" else "grass"], box)).save(
            tmp_path / f"{name}.png"
        )
    features = [spread, "test_tables:spread", ("LBP", spread), lambda x: x, lambda x: -x, "LBP"]
    table = errors(sources.from_folder(tmp_path), features, n_samples=20, bins=4)
    by_name = table.groupby("feature", sort=False)
    assert by_name.bins.first().tolist() == ["4", "4", "256×4", "4", "4", "256"]
    assert by_name.error.max()["LBP/spread"] < 10 and "printed" not in table
    assert table.confusion[0].shape == (2, 2) and charts.error_rates(table).encoded()
    assert "LBP/spread" in repr(tables.layout(table)) and tables.agreement(table).frame.empty


@pytest.mark.parametrize("errors", [set1.errors, set2.errors])
def test_a_texture_too_small_to_sample_is_named(errors, textures):
    with pytest.raises(ValueError, match="'sliver' has room for 0"):
        errors(ImageSet("mine", {"brick": textures["brick"], "sliver": textures["grass"][:20]}), ["LBP"])


@pytest.mark.filterwarnings("ignore:The data set")
def test_printed_figures_stand_only_beside_the_papers_own_setting(monkeypatch, tmp_path):
    monkeypatch.setenv("TEXLIB_DATA", str(tmp_path))
    images = set1.images()
    assert "STAND-INS" in repr(images) and "printed" not in set1.errors(images, ["LBP"], n_samples=5)
    errors = set2.errors(set2.images(), ["SCOV"], corrections=["paper"])
    assert errors.dropna(subset="printed").problem.tolist() == ["fractal", "GMRF"] and len(errors) == 5
    for change in {"bins": 8}, {"n_samples": 20}:
        assert "printed" not in set2.errors(set2.fractals(), ["SCOV"], together=False, **change)


def test_boxes_equal_crops_of_the_measured_image(rng):
    images = [rng.integers(0, 256, shape, np.uint8) for shape in [(900, 400), (30, 50), (30, 50)]]
    boxes = [(2, 3, 20, 25, 30), (0, 0, 0, 900, 400), (0, 300, 7, 60, 390), (1, 0, 0, 0, 0)]
    counts = texlib.TextureHistogram("LBP").fit(images).transform_boxes(images, boxes)
    for row, (k, *box) in zip(counts, boxes, strict=True):
        codes = sources.crop(texlib.measure(images[k], "LBP"), box).compressed()
        np.testing.assert_array_equal(row, np.bincount(codes, minlength=256))


def test_an_earlier_result_is_never_replaced(tmp_path, capsys):
    (tmp_path / "b.csv").touch()
    assert [path.name for path in workspace.new_outputs([tmp_path / "a.tif", tmp_path / "b.csv"])] == [
        "a-2.tif",
        "b-2.csv",
    ]
    assert str(tmp_path / "b-2.csv") in capsys.readouterr().out


def test_long_names_stay_legible_and_stay_text():
    names = [f"<b> colorectal adenocarcinoma epithelium, second staining, batch {k}" for k in range(5)]
    plot = plots.confusions({"LBP": np.eye(5)}, names)
    plot.encoded()
    panel = plot.panels[0]
    boxes = [label.get_window_extent() for label in panel.get_yticklabels()]
    assert min(box.x0 for box in boxes) >= 0 and not any(map(type(boxes[0]).overlaps, boxes, boxes[1:]))
    assert panel.get_window_extent().width > 200 and "batch 4" in panel.get_yticklabels()[4].get_text()
    assert "<b>" not in Table(plot.table, names[0])._repr_html_()


def test_only_unlabelled_pixels_are_grey():
    picture = plots.overlay(np.zeros((3, 200)), np.tile(np.arange(200) // 5 - 1, (3, 1)))
    assert (np.ptp(picture[1, 2::5], axis=-1) > 0.05).tolist() == [False] + [True] * 39
