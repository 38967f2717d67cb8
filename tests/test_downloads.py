import io
import shutil
import tarfile

import pytest
from loopback import LEVELS, gif, md5
from PIL import Image

from texlib import datasets
from texlib.datasets import DatasetUnavailable, catalogue


def levels(*stems):
    return {stem: image[0, 0] for stem, image in datasets.load("toy", stems or None).items()}


def on_disk(site):
    return sorted(path.name for path in site.folder.iterdir())


def test_load_downloads_once_and_orders_naturally(site):
    assert list(levels().items()) == [("D1", 1), ("D2", 2), ("D10", 10)]
    written = site.folder.stat().st_mtime_ns
    assert list(levels("D10", "D1")) == ["D10", "D1"]
    assert datasets.load("toy", ["D2"], color=True)["D2"].shape == (4, 5, 3)
    assert sorted(site.requests) == sorted(LEVELS) and datasets.changed("toy") == []
    assert site.folder.stat().st_mtime_ns == written


def test_only_the_wanted_files_are_fetched(site):
    del site.files["D1.gif"]
    assert levels("D2") == {"D2": 2} and site.requests == ["D2.gif"]


def test_files_supplied_in_another_format_count_and_empty_ones_do_not(site):
    site.folder.mkdir(parents=True)
    Image.new("L", (5, 4), 99).save(site.folder / "D2.png")
    (site.folder / "D1.gif").touch()
    assert list(levels().values()) == [1, 99, 10]
    assert site.requests == ["D1.gif", "D10.gif"]


@pytest.mark.parametrize("fault", ["busy", "cut", "garbled", "silent", "stall"])
def test_a_passing_fault_is_retried(site, fault):
    site.faults["D2.gif"] = [fault]
    assert levels()["D2"] == 2 and datasets.changed("toy") == []
    assert site.requests == ["D1.gif", "D2.gif", "D2.gif", "D10.gif"]


def test_a_file_outlasts_a_bad_spell_while_others_arrive(site):
    site.faults["D1.gif"] = ["busy"] * 5
    assert levels()["D1"] == 1


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"", "404"), (b"<html>Log in</html>", "as an image"), (gif(2, (1, 1)), "placeholder")],
)
def test_a_lasting_fault_names_its_file_and_keeps_the_rest(site, content, reason):
    site.files["D2.gif"] = content
    with pytest.raises(DatasetUnavailable, match=rf"lacks D2\.gif\. .*{reason}"):
        datasets.fetch("toy")
    assert on_disk(site) == ["D1.gif", "D10.gif"]
    site.files["D2.gif"], site.requests = gif(2), []
    assert levels()["D2"] == 2 and site.requests == ["D2.gif"]


def test_a_host_that_is_down_is_not_asked_for_every_file(site):
    names = [f"{k}.gif md5:0" for k in range(50)]
    site.manifest.write_text("\n".join([f"@ {site.address}/{{file}}", *names]))
    with pytest.raises(DatasetUnavailable, match=r"lacks 0\.gif and 49 more"):
        datasets.fetch("toy")
    assert len(set(site.requests)) == 3


def test_a_changed_image_is_used_and_named_on_every_load(site):
    site.files["D2.gif"] = gif(3)
    for _ in range(2):
        site.requests = []
        with pytest.warns(UserWarning, match=r"D2\.gif.*may differ"):
            assert levels() == {"D1": 1, "D2": 3, "D10": 10}
    assert not site.requests
    assert datasets.changed("toy") == ["D2.gif"] and datasets.changed("toy", ["D1"]) == []


def test_offline_says_how_to_supply_the_set_and_touches_nothing(site, monkeypatch):
    monkeypatch.setenv("TEXLIB_OFFLINE", "1")
    with pytest.raises(DatasetUnavailable, match=r"D1\.gif.*TEXLIB_OFFLINE.*TEXLIB_DATA"):
        datasets.fetch("toy")
    assert not site.requests and not site.folder.parent.exists()


@pytest.fixture(params=["zip", "tar"])
def archive(request, site, tmp_path):
    for name, level in {"cork/1.gif": 1, "wool/1.gif": 2, "wool/unlisted.gif": 3}.items():
        (tmp_path / "outer" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "outer" / name).write_bytes(gif(level))
    shutil.make_archive(tmp_path / "set", request.param, tmp_path, "outer")
    name = f"set.{request.param}"
    site.files[name] = (tmp_path / name).read_bytes()
    return name


def publish(site, source, *lines):
    site.manifest.write_text("\n".join([f"@ {site.address}/{source}", *lines]))


def test_an_archive_is_fetched_once_for_all_its_files(site, archive):
    publish(site, f"{archive} {md5(site.files[archive])}", "cork/1.gif", "wool/1.gif")
    site.faults[archive] = ["cut"]
    assert levels("cork/1") == {"cork/1": 1} and levels("wool/1") == {"wool/1": 2}
    assert site.requests == [archive] * 2 and not (site.folder / "wool/unlisted.gif").exists()


def test_a_changed_archive_is_used_and_named(site, archive):
    publish(site, f"{archive} {md5(b'old')}", "cork/1.gif", f"wool/1.gif {md5(b'old')}")
    with pytest.warns(UserWarning, match="may differ"):
        assert levels() == {"cork/1": 1, "wool/1": 2}
    assert datasets.changed("toy") == [archive, "wool/1.gif"]


def test_an_archive_that_lacks_a_file_or_is_a_page(site, archive):
    publish(site, archive, "cork/1.gif", "felt/1.gif")
    with pytest.raises(DatasetUnavailable, match=r"felt/1\.gif.*does not hold"):
        levels()
    assert levels("cork/1") == {"cork/1": 1}
    site.files[archive] = b"<html>Moved</html>"
    with pytest.raises(DatasetUnavailable, match=archive):
        levels()


def test_an_archive_cannot_write_outside_its_folder(site):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        tar.addfile(tarfile.TarInfo("../../outside.gif"))
    site.files["set.tar"] = buffer.getvalue()
    publish(site, f"set.tar {md5(b'old')}", "cork/1.gif")
    with pytest.raises(DatasetUnavailable, match="unsafe"):
        levels()
    assert on_disk(site) == []


def test_unknown_names_are_refused_before_any_download(site):
    with pytest.raises(ValueError, match="choose from toy"):
        datasets.fetch("tyo")
    with pytest.raises(ValueError, match="D14"):
        datasets.load("toy", ["D14"])
    assert not site.requests


def test_every_file_of_every_set_is_covered_by_a_checksum():
    for path in catalogue.CHECKSUMS.glob("*.txt"):
        for entry in catalogue.entries(path.stem).values():
            assert (entry.checksum or entry.download.checksum).startswith(("md5:", "sha256:"))
