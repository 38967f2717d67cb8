"""The index follows its folder, and mends damaged records."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
from PIL import Image
from released.write import HERE, NAMES, searches

import texlib
from texlib._core.files.folders import find_images
from texlib.retrieval.index import METHODS
from texlib.retrieval.store import sqlite_uri

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def photos(tmp_path, textures):
    (folder := tmp_path / "home" / "photos").mkdir(parents=True)
    for name in NAMES:  # of one size and date, as when unpacked from an archive
        Image.fromarray(textures[name][:96, :160]).save(folder / f"{name}.bmp")
        os.utime(folder / f"{name}.bmp", (1e9, 1e9))
    return folder


@pytest.fixture(params=METHODS)
def index(request, photos):
    index = texlib.TextureIndex(photos.parent / "index", request.param)
    index.add(photos)
    return index


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement, values).fetchall()


def damage(path, table, number, cut=False):
    data = bytearray(sql(path, f"SELECT data FROM {table} WHERE id = ?", number)[0][0])
    data[len(data) // 2 : len(data) // 2 + 128] = bytes(range(100, 228))
    sql(path, f"UPDATE {table} SET data = ? WHERE id = ?", bytes(data[:9] if cut else data), number)


def test_renamed_moved_and_deleted_files(index, photos, textures):
    (photos / "sub").mkdir()
    (photos / "brick.bmp").rename(photos / "sub" / "wall.bmp")
    (photos / "grass.bmp").unlink()
    Image.fromarray(textures["sand"][:96, :160]).save(photos / "sand.bmp")
    os.utime(photos / "sand.bmp", (1e9, 1e9))  # only its pixels say that it is not the grass
    report = index.add(photos)
    assert index.paths == find_images(photos)
    assert report == (1, 1, {}) and report.removed == [str(photos / "grass.bmp")]
    assert report.moved == {str(photos / "brick.bmp"): str(photos / "sub" / "wall.bmp")}
    assert "1 moved, 1 removed" in repr(report) and "wall.bmp" in repr(report)
    for path in index.paths:
        assert index.search(path).paths[0] == str(path)
    assert repr(index.add(photos)) == "0 added, 3 unchanged, 0 failed"


def test_a_renamed_folder_and_a_copy(index, photos):
    renamed = photos.rename(photos.with_name("renamed"))
    shutil.copy(renamed / "brick.bmp", renamed / "copy.bmp")
    report = index.add(renamed)
    assert (report.added, len(report.moved)) == (1, 3) and index.paths == find_images(renamed)


def test_adding_one_file_forgets_no_other(index, photos):
    (photos / "grass.bmp").unlink()
    assert not index.add(photos / "brick.bmp").removed and len(index) == 3


def test_an_unplugged_drive_empties_nothing(index, photos):
    photos.rename(photos.with_name("away"))
    with pytest.raises(FileNotFoundError):
        index.add(photos)
    photos.mkdir()
    with pytest.warns(UserWarning, match="3 stay in the index"):
        index.add(photos)
    assert len(index) == 3


def test_nor_does_one_that_was_mounted_inside_the_folder(index, photos, monkeypatch):
    (drive := photos / "drive").mkdir()
    (photos / "brick.bmp").rename(drive / "brick.bmp")
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda path: path == str(drive))
        index.add(photos)
    (drive / "brick.bmp").unlink()
    assert not index.add(photos).removed and len(index) == 3


def test_an_index_moved_by_itself_still_finds_its_images(index, photos, tmp_path, textures):
    (other := tmp_path / "elsewhere" / "photos").mkdir(parents=True)
    Image.fromarray(textures["sand"][:64, :64]).save(other / "sand.png")
    before = index.paths
    moved = texlib.TextureIndex(index.path.rename(other.parent / "index"))
    assert moved.paths == before
    assert moved.add(other) == (1, 0, {}) and moved.add(photos) == (0, 3, {})
    assert moved.paths == [other / "sand.png", *before]


@pytest.mark.parametrize("cut", [False, True])
def test_a_damaged_record_is_named_and_read_again(index, photos, cut):
    before = list(index.search(photos / "grass.bmp"))
    damage(index.path, "images", 2, cut)
    sql(index.path, "DELETE FROM areas")
    reopened = texlib.TextureIndex(index.path)
    with pytest.warns(UserWarning, match=r"damaged(.|\n)*grass.bmp"):
        assert len(reopened.search(photos / "grass.bmp")) == 2
    with pytest.warns(UserWarning, match=r"read again(.|\n)*grass.bmp"):
        assert reopened.add(photos).repaired == [str(photos / "grass.bmp")]
    assert list(reopened.search(photos / "grass.bmp")) == before


def test_damage_to_what_is_derived_changes_no_answer(photos):
    index = texlib.TextureIndex(photos.parent / "index")
    index.add(photos)
    before = index.search(photos / "grass.bmp")
    damage(index.path, "areas", 2)
    assert list(texlib.TextureIndex(index.path).search(photos / "grass.bmp")) == list(before)
    sql(index.path, "UPDATE settings SET value = zeroblob(length(value)) WHERE name = 'transform'")
    assert list(texlib.TextureIndex(index.path).search(photos / "grass.bmp")) == list(before)


def test_damage_elsewhere_does_not_block_adding(photos, tmp_path, textures):
    index = texlib.TextureIndex(photos.parent / "index")
    index.add(photos)
    damage(index.path, "images", 2, cut=True)
    Image.fromarray(textures["sand"][:64, :64]).save(tmp_path / "sand.png")
    with pytest.warns(UserWarning, match="grass.bmp"):
        index.add(tmp_path / "sand.png")
    assert len(index.search(tmp_path / "sand.png")) == 4


@pytest.fixture(params=METHODS)
def released(request, tmp_path, textures):
    """An index of format version 1, beside its unchanged images."""
    path = Path(shutil.copy(HERE / f"{request.param}.index", tmp_path))
    for name in NAMES:
        Image.fromarray(textures[name][:96, :160]).save(file := tmp_path / f"{name}.png")
        stamp = file.stat().st_size, file.stat().st_mtime_ns
        sql(path, "UPDATE images SET size = ?, modified = ? WHERE path = ?", *stamp, file.name.encode())
    return path


def test_version_1_is_read_as_it_is_and_migrates_despite_a_kill(released):
    content = released.read_bytes()
    before = searches(texlib.TextureIndex(released))
    assert released.read_bytes() == content
    script = (
        "import os, sys, texlib, texlib.retrieval.store as s; left = [int(sys.argv[2])]; real = s._put\n"
        "def put(db, **settings):\n"
        "    db.execute('PRAGMA cache_size = 1'); real(db, **settings)\n"
        "    left[0] -= 1; left[0] or os._exit(9)\n"
        "s._put = put; texlib.TextureIndex(sys.argv[1]).add(os.path.dirname(sys.argv[1]))"
    )
    for writes, version in (1, 1), (3, 2):  # inside the change of format, and then inside that of the records
        assert subprocess.run([sys.executable, "-c", script, released, str(writes)]).returncode == 9
        assert searches(texlib.TextureIndex(released)) == before
        assert sql(released, "PRAGMA user_version") == [(version,)]
        assert version == 1 or not sql(released, "SELECT * FROM checksums")
    index = texlib.TextureIndex(released)
    assert repr(index.add(released.parent)) == "0 added, 3 unchanged, 0 failed"
    assert len(sql(released, "SELECT * FROM checksums")) == 3
    np.testing.assert_allclose([hit[1:] for hit in searches(index)], [hit[1:] for hit in before], atol=1e-9)


def test_damage_from_before_there_were_checksums_is_mended(released):
    damage(released, "images", 2)
    with pytest.warns(UserWarning, match="grass.png"):
        assert texlib.TextureIndex(released).add(released.parent).repaired == [
            str(released.parent / "grass.png")
        ]


def test_a_windows_share_has_no_host(tmp_path):
    assert sqlite_uri(PureWindowsPath(r"\\server\share\a b")) == "file:////server/share/a%20b"
    assert sqlite_uri(PureWindowsPath(r"C:\a")) == "file:///C:/a"
    sqlite3.connect(f"file:///{tmp_path.as_posix()}/a?mode=rwc", uri=True).close()  # SQLite takes that form


def test_numpy_numbers_are_options(tmp_path):
    texlib.TextureIndex(tmp_path / "a", cell=np.int64(64), color=np.True_)
    assert len(texlib.TextureIndex(tmp_path / "a", cell=64, color=True)) == 0


def test_an_index_moved_with_one_of_its_folders_keeps_every_path(index, photos, tmp_path):
    index.add(shutil.copytree(photos, photos.with_name("others")))
    (new := tmp_path / "far" / "away").mkdir(parents=True)
    photos.rename(new / "photos")
    moved = texlib.TextureIndex(index.path.rename(new / "index"))
    expected = find_images([new / "photos", photos.with_name("others")])
    assert moved.paths == expected
    (new / "photos" / "brick.bmp").unlink()
    assert len(moved.add(new / "photos").removed) == 1 and moved.paths == expected[1:]


@pytest.mark.parametrize("come_back", ["where they were", "beside the index"])
def test_and_so_does_one_that_moved_while_they_were_offline(come_back, index, photos, tmp_path, textures):
    offline = photos.rename(tmp_path / "offline")
    for k, folder in enumerate([tmp_path / "first" / "stop", tmp_path / "second"]):
        folder.mkdir(parents=True)
        index = texlib.TextureIndex(index.path.rename(folder / "index"))
        Image.fromarray(textures["sand"][64 * k :][:64, :64]).save(tmp_path / f"{k}.png")
        index.add(tmp_path / f"{k}.png")
    back = offline.rename(photos if come_back == "where they were" else folder / "photos")
    assert index.paths == find_images([back, tmp_path / "0.png", tmp_path / "1.png"])
    assert index.add(back) == (0, 3, {})


def test_any_damaged_byte_of_the_method_names_the_index(index, photos):
    ((text,),) = sql(index.path, "SELECT CAST(value AS BLOB) FROM settings WHERE name = 'method'")
    for has_checksum, flip in (True, 1), (False, 0x80), (False, 0x20):
        sql(index.path, "DELETE FROM settings WHERE name = 'method_checksum' AND NOT ?", has_checksum)
        for k in range(len(text)) if has_checksum else (0, 3, 13):
            damaged = text[:k] + bytes([text[k] ^ flip]) + text[k + 1 :]
            sql(index.path, "UPDATE settings SET value = CAST(? AS TEXT) WHERE name = 'method'", damaged)
            with pytest.raises(OSError, match=r"home.index.*damaged"):
                texlib.TextureIndex(index.path)


def test_and_so_does_damage_to_another_setting(index, photos):
    sql(index.path, "UPDATE settings SET value = '[\"/' WHERE name = 'drives'")
    with pytest.raises(OSError, match=r"home.index.*'drives' is damaged"):
        index.add(photos)
