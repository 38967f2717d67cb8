import hashlib
import io
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from scipy.spatial.distance import cdist

from texlib import datasets
from texlib.datasets import DatasetUnavailable, downloads

LEVELS = {"D10.gif": 10, "D2.gif": 2, "D1.gif": 1}


def gif(level):
    buffer = io.BytesIO()
    Image.new("L", (5, 4), level).save(buffer, "GIF")
    return buffer.getvalue()


def md5(content):
    return "md5:" + hashlib.md5(content).hexdigest()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A loopback server that holds the only data set there is, "toy"."""
    site = SimpleNamespace(requests=[], cut=None, folder=tmp_path / "data" / "toy")
    site.files = {name: gif(level) for name, level in LEVELS.items()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path[1:]
            site.requests.append(name)
            content = site.files.get(name, b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[:20] if name == site.cut else content)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        site.address, site.manifest = f"http://127.0.0.1:{server.server_port}", tmp_path / "toy.txt"
        lines = [f"@ {site.address}/{{file}}", *(f"{name} {md5(data)}" for name, data in site.files.items())]
        site.manifest.write_text("\n".join(lines))
        monkeypatch.setattr(downloads, "CHECKSUMS", tmp_path)
        monkeypatch.setenv("TEXLIB_DATA", str(site.folder.parent))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("TEXLIB_OFFLINE", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield site
        server.shutdown()


def test_load_downloads_once_and_orders_naturally(site):
    images = datasets.load("toy")
    assert [(stem, image[0, 0]) for stem, image in images.items()] == [("D1", 1), ("D2", 2), ("D10", 10)]
    written = site.folder.stat().st_mtime_ns
    assert list(datasets.load("toy", ["D10", "D1"])) == ["D10", "D1"]
    assert datasets.load("toy", ["D2"], color=True)["D2"].shape == (4, 5, 3)
    assert site.requests == list(LEVELS)
    assert site.folder.stat().st_mtime_ns == written


def test_files_supplied_in_another_format_count_and_empty_ones_do_not(site):
    site.folder.mkdir(parents=True)
    Image.new("L", (5, 4), 99).save(site.folder / "D2.png")
    (site.folder / "D1.gif").touch()
    assert [image[0, 0] for image in datasets.load("toy").values()] == [1, 99, 10]
    assert site.requests == ["D10.gif", "D1.gif"]


@pytest.mark.parametrize(("fault", "reason"), [("wrong", "checksum"), ("gone", "404"), ("cut", "toy")])
def test_failed_download_stops_leaves_nothing_bad_and_resumes(site, fault, reason):
    site.files["D2.gif"] = {"wrong": gif(3), "gone": b"", "cut": gif(2)}[fault]
    site.cut = "D2.gif" if fault == "cut" else None
    with pytest.raises(DatasetUnavailable, match=reason):
        datasets.fetch("toy")
    assert [path.name for path in site.folder.iterdir()] == ["D10.gif"]
    site.files["D2.gif"], site.cut = gif(2), None
    assert datasets.load("toy")["D2"][0, 0] == 2
    assert site.requests == ["D10.gif", "D2.gif", "D2.gif", "D1.gif"]


def test_offline_says_how_to_supply_the_set_and_touches_nothing(site, monkeypatch):
    monkeypatch.setenv("TEXLIB_OFFLINE", "1")
    with pytest.raises(DatasetUnavailable, match=r"TEXLIB_OFFLINE.*D10\.gif.*TEXLIB_DATA"):
        datasets.fetch("toy")
    assert not site.requests and not site.folder.parent.exists()


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_archives(site, tmp_path, kind):
    for name, level in {"cork/1.gif": 1, "wool/1.gif": 2, "wool/unlisted.gif": 3}.items():
        (tmp_path / "outer" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "outer" / name).write_bytes(gif(level))
    shutil.make_archive(tmp_path / "set", kind, tmp_path, "outer")
    archive = site.files[f"set.{kind}"] = (tmp_path / f"set.{kind}").read_bytes()
    site.files[f"page.{kind}"] = b"<html>Moved</html>"

    def load(source, *lines):
        site.manifest.write_text("\n".join([f"@ {site.address}/{source}", *lines]))
        return {stem: image[0, 0] for stem, image in datasets.load("toy").items()}

    for reason, *manifest in [
        ("checksum", f"set.{kind} {md5(b'other')}", "cork/1.gif"),
        ("checksum", f"set.{kind}", f"cork/1.gif {md5(b'other')}"),
        ("does not hold", f"set.{kind}", "felt/1.gif"),
        ("not downloaded", f"page.{kind}", "cork/1.gif"),
    ]:
        with pytest.raises(DatasetUnavailable, match=reason):
            load(*manifest)
        assert not list(site.folder.iterdir())
    assert load(f"set.{kind} {md5(archive)}", "cork/1.gif", "wool/1.gif") == {"cork/1": 1, "wool/1": 2}


def test_unknown_names_are_refused_before_any_download(site):
    with pytest.raises(ValueError, match="choose from toy"):
        datasets.fetch("tyo")
    with pytest.raises(ValueError, match="D14"):
        datasets.load("toy", ["D14"])
    assert not site.requests


def test_every_file_of_every_set_is_covered_by_a_checksum():
    sizes = {"brodatz": 111, "sipi": 17, "leather": 4, "paint": 4, "kth-tips": 810}
    for name, size in (sizes | {"outex-mosaics": 51, "bsds-scenes": 100}).items():
        sums = [
            own or source.checksum for source in downloads._sources(name) for own in source.files.values()
        ]
        assert len(sums) == size and all(checksum.startswith(("md5:", "sha256:")) for checksum in sums)


@pytest.mark.parametrize("dimension", [2.0, 2.4, 3.0])
def test_fractal_has_the_spectral_slope_of_its_dimension(dimension):
    field = datasets.fractal((200, 255), dimension)
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(255), np.fft.fftfreq(200))).ravel()[1:]
    power = np.abs(np.fft.fft2(field)).ravel()[1:] ** 2
    assert np.polyfit(np.log(frequency), np.log(power), 1)[0] == pytest.approx(2 * dimension - 8, abs=0.05)


def test_least_squares_recovers_gmrf_weights_and_unit_variance():
    weights = {(0, 1): 0.25, (1, 0): 0.1, (1, 1): -0.1, (1, -1): 0.03, (0, 2): 0.0}
    field = datasets.gmrf((400, 301), weights)
    sums = [np.roll(field, (r, c), (0, 1)) + np.roll(field, (-r, -c), (0, 1)) for r, c in weights]
    fitted, residual, *_ = np.linalg.lstsq(np.reshape(sums, (5, -1)).T, field.ravel())
    assert_allclose(fitted, list(weights.values()), atol=0.01)
    assert residual[0] / field.size == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("function", "arguments", "reason"),
    [
        (datasets.gmrf, (32, {(0, 1): 0.25, (1, 0): 0.25}), "unstable"),
        (datasets.gmrf, (3, {(0, 1): -0.6}), "unstable"),
        (datasets.gmrf, (32, {(0, 1): np.nan}), "unstable"),
        (datasets.gmrf, (32, {(0, 1): 0.1, (0, -1): 0.1}), "opposite"),
        (datasets.gmrf, (32, {(0, 0): 0.1}), "zero"),
        (datasets.fractal, (32, 1.5), "dimension"),
        (datasets.fractal, (1, 2.5), "shape"),
        (datasets.to_uint8, ([0, np.nan],), "NaN"),
        (datasets.mosaic, ([np.eye(4)] * 9, 9), "n_regions"),
        (datasets.mosaic, ([np.eye(4)], 2), "n_regions"),
        (datasets.mosaic, ([np.ones((4, 4, 3))], 1), "2-D"),
    ],
)
def test_bad_parameters_are_refused(function, arguments, reason):
    with pytest.raises(ValueError, match=reason):
        function(*arguments)


def test_seed_decides_the_result():
    for make in (
        lambda seed: datasets.fractal(32, 2.5, seed),
        lambda seed: datasets.gmrf(32, {(0, 1): 0.2}, seed),
        lambda seed: datasets.mosaic([np.eye(4)] * 3, 3, 32, seed)[1],
    ):
        assert np.array_equal(make(1), make(1)) and not np.array_equal(make(1), make(2))


def test_to_uint8_neither_wraps_nor_divides_by_zero():
    assert datasets.to_uint8(np.int8([-128, 0, 127])).tolist() == [0, 128, 255]
    assert datasets.to_uint8([3, 3]).tolist() == [0, 0]


@pytest.mark.parametrize("n_regions", range(1, 9))
def test_mosaic_regions_are_large_connected_and_of_different_textures(n_regions):
    flats = [np.full((40, 200), 10 * level, np.uint8) for level in range(10)]
    image, truth = datasets.mosaic(flats, n_regions, size=96, seed=n_regions)
    assert (image.shape, image.dtype, len(np.unique(image))) == ((96, 96), np.uint8, n_regions)
    for region in (truth == index for index in range(n_regions)):
        assert region.mean() >= 0.5 / n_regions and ndimage.label(region)[1] == 1
        assert np.ptp(image[region]) == 0
    image, truth = datasets.mosaic(flats[:n_regions], n_regions, size=32)
    assert_array_equal(image, 10 * truth)


def test_builtin_textures_are_repeatable_and_each_half_is_most_like_its_other_half():
    textures = datasets.builtin_textures()
    stack = np.array(list(textures.values()))
    assert (stack.shape, stack.dtype) == ((24, 512, 512), np.uint8)
    assert_array_equal(stack, list(datasets.builtin_textures().values()))
    tiles = stack.reshape(24, 2, 16, 16, 32, 16).swapaxes(3, 4)
    spectra = np.log(np.abs(np.fft.rfft2(tiles)).mean(axis=(2, 3))).reshape(24, 2, -1)
    assert_array_equal(cdist(spectra[:, 0], spectra[:, 1]).argmin(axis=1), range(24))


def test_builtin_scenes_in_grey_are_the_luma_of_those_in_colour():
    grey, colour = datasets.builtin_scenes(), datasets.builtin_scenes(color=True)
    assert len(grey) == 12
    for name, image in grey.items():
        assert image.dtype == colour[name].dtype == np.uint8
        assert np.abs(colour[name] @ [0.299, 0.587, 0.114] - image).mean() < 0.5
