"""Reading an image sends no request and reads no other picture, whatever lies beside it or in it."""

import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from rasters import save

import texlib

pytestmark = pytest.mark.filterwarnings("ignore")
PICTURE = np.random.default_rng(0).integers(1, 226, (64, 80), np.uint8)
WRITERS = {
    "a.tif": lambda path: save(path, PICTURE),
    "lerc.tif": lambda path: save(path, PICTURE, compress="lerc"),
    "a.png": Image.fromarray(PICTURE).save,
    "a.jp2": Image.fromarray(PICTURE).save,
}


def virtual_raster(source):
    return (
        '<VRTDataset rasterXSize="80" rasterYSize="64"><Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI>'
        '</Metadata><VRTRasterBand dataType="Byte" band="1"><SimpleSource>'
        f"<SourceFilename>{source}</SourceFilename><SourceBand>1</SourceBand>"
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )


def use_in_every_way(path, target):
    """Count the masked pixels in another process, since GDAL may hold the GIL that the server needs."""
    code = (
        "import contextlib, sys, numpy, texlib; path, target = sys.argv[1:]\n"
        "for page in 1, 0:\n"
        "    with contextlib.suppress(ValueError, OSError):\n"
        "        texlib.map_texture(path, target, page=page, overwrite=True)\n"
        "        print(numpy.ma.count_masked(texlib.read_image(path, page=page)))\n"
        "texlib.TextureIndex(target + '.index', 'gmrf').add(path)"
    )
    return subprocess.check_output([sys.executable, "-c", code, path, target], timeout=120).split()


@pytest.mark.parametrize("name", WRITERS)
def test_files_beside_an_image_are_never_followed(name, site, tmp_path):
    WRITERS[name](path := tmp_path / name)
    url = f"/vsicurl/{site.address}/{name}"
    for end in ".msk", ".MSK", ".ovr", ".OVR", ".msk.ovr":
        path.with_name(name + end).write_text(virtual_raster(url))
    path.with_name(f"{name}.aux").write_text("EHFA_HEADER_TAG" + virtual_raster(url))
    path.with_name(f"{name}.aux.xml").write_text(
        '<PAMDataset><Metadata domain="OVERVIEWS">'
        f'<MDI key="OVERVIEW_FILE">{url}</MDI></Metadata></PAMDataset>'
    )
    assert use_in_every_way(path, tmp_path / "map.tif") == [b"0"]
    path.with_name(f"{name}.aux.xml").write_text(f"<PAMDataset><SRS>{site.address}/srs</SRS></PAMDataset>")
    use_in_every_way(path, tmp_path / "map.tif")
    assert site.requests == []


@pytest.mark.parametrize("codec", ["zlib", "lerc"])
def test_nor_is_a_file_that_the_images_own_metadata_names(codec, site, tmp_path):
    item = f'<Item name="OVERVIEW_FILE" domain="OVERVIEWS">/vsicurl/{site.address}/{codec}.tif</Item>'
    tags = [(42112, "s", 0, f"<GDALMetadata>{item}</GDALMetadata>")]
    tifffile.imwrite(path := tmp_path / "a.tif", PICTURE, compression=codec, extratags=tags)
    use_in_every_way(path, tmp_path / "map.tif")
    assert site.requests == []


@pytest.mark.parametrize("name", WRITERS)
def test_a_mask_cannot_stand_for_another_local_file(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    secret = save(tmp_path / "secret.tif", np.eye(64, 80, dtype=np.uint8))
    path.with_name(f"{name}.msk").write_text(virtual_raster(secret))
    with pytest.warns(UserWarning, match="not a TIFF"):
        assert texlib.read_image(path).tolist() == PICTURE.tolist()


def test_a_mask_of_another_size_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif.msk", PICTURE[:9])
    with pytest.raises(ValueError, match=r"a\.tif\.msk is not 64×80"):
        texlib.read_image(save(tmp_path / "a.tif", PICTURE))


def ome_set(path, own, other):
    """The first of two files, each of which holds one channel."""
    planes = "".join(
        f'<TiffData FirstC="{c}" IFD="0"><UUID FileName="{name}">urn:uuid:{c}</UUID></TiffData>'
        for c, name in enumerate([path.name, other])
    )
    description = (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
        'UUID="urn:uuid:0">'
        '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint8" SizeX="80" SizeY="64" '
        f'SizeC="2" SizeZ="1" SizeT="1">{planes}</Pixels></Image></OME>'
    )
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, own, description=description, metadata=None, compression="zlib")
    return path


def test_an_ome_set_stays_in_its_folder(tmp_path):
    other = ome_set(tmp_path / "other.tif", PICTURE[::-1], "unused.tif")
    for name in "../other.tif", r"..\other.tif", other:
        with pytest.raises(ValueError, match="outside its folder"):
            texlib.read_image(ome_set(tmp_path / "set" / "a.tif", PICTURE, name))
    path = ome_set(tmp_path / "set" / "a.tif", PICTURE, "b.tif")
    second = shutil.copy(other, path.with_name("b.tif"))
    assert_array_equal(texlib.read_image(path, band=1), PICTURE[::-1])
    with pytest.raises(FileExistsError, match="source"):
        texlib.map_texture(path, second, overwrite=True)
    tifffile.imwrite(second, PICTURE)
    with pytest.raises(ValueError, match="not of its set"):
        texlib.read_image(path, band=1)


def test_so_does_micro_managers(tmp_path, monkeypatch):
    texts = (struct.pack("<I", len(text)) + text for text in (b'{"channel": 0}', b"../other.tif"))
    (tmp_path / "NDTiff.index").write_bytes(b"".join(texts) + bytes(32))
    monkeypatch.setattr(tifffile.TiffFile, "is_ndtiff", True)
    with pytest.raises(ValueError, match="outside its folder"):
        texlib.read_image(save(tmp_path / "a.tif", PICTURE))
