"""Files that notebooks make besides figures: results, and examples to stand in for a user's own."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import joblib
import numpy as np
import rasterio
from PIL import Image
from scipy import ndimage
from skimage.draw import disk

from .. import datasets
from .._core.arguments import full_path
from .._core.files.folders import find_images
from .._core.files.writing import whole_file
from .._core.images import shape_of
from .._core.label_images import read_labels
from .sources import NamedImages, tiled


def output(name: str) -> Path:
    """A path in the folder ``TEXLIB_OUTPUT`` (default ``build/output``)."""
    folder = Path(os.environ.get("TEXLIB_OUTPUT", "build/output")).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def output_for(source: str | os.PathLike, suffix: str) -> Path:
    """A path for a result made from ``source``. Two sources of one name never share it."""
    source = Path(source).expanduser().resolve()
    return output(f"{source.stem}-{hashlib.sha256(os.fsencode(source)).hexdigest()[:8]}.{suffix}")


def new_outputs(wanted: Iterable[Path], replace: bool = False) -> list[Path]:
    """Where to save some results, which it prints. If any name is taken, all get the next free number."""
    paths = first = [Path(path).expanduser() for path in wanted]
    number = 1
    while not replace and any(path.exists() for path in paths):
        number += 1
        paths = [path.with_stem(f"{path.stem}-{number}") for path in first]
    if number > 1:
        print(f"The earlier result is kept, and this one is number {number}.")
    for path in paths:
        print("Replacing" if path.exists() else "Saving", path.absolute())
    return paths


def save_model(model: object, path: Path) -> None:
    """`joblib.dump`, whole or not at all."""
    with whole_file(path) as partial:
        joblib.dump(model, partial)


def save_all(images: NamedImages, folder: Path) -> Path:
    """Save each image as a PNG file. A slash in its name makes a subfolder."""
    for name, image in images.items():
        path = folder / f"{name}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path, compress_level=0)
    return folder


def example_photos() -> Path:
    return save_all(datasets.builtin_scenes(color=True) | datasets.builtin_textures(), output("photos"))


def example_classes() -> Path:
    """Six built-in textures in class folders, as small tiles of uneven exposure and noise."""
    textures, rng = datasets.builtin_textures(), np.random.default_rng(0)
    chosen = {
        name: textures[name][:240, :240]
        for name in ("brick", "grass", "gravel", "clouds", "spots", "billows")
    }
    photographed = {
        name: (tile * rng.uniform(0.4, 1) + rng.normal(0, rng.uniform(0, 6), tile.shape))
        .clip(0, 255)
        .astype(np.uint8)
        for name, tile in tiled(chosen, 40).items()
    }
    return save_all(photographed, output("classes"))


def example_scene() -> tuple[Path, Path]:
    """Class folders from the tops of four built-in textures, and a mosaic of their other parts."""
    textures = {name: datasets.builtin_textures()[name] for name in ("brick", "grass", "gravel", "sand")}
    examples = tiled({name: texture[:128] for name, texture in textures.items()}, 128)
    mosaic, _ = datasets.mosaic([texture[128:, :384] for texture in textures.values()], 4, size=384, seed=1)
    return save_all(examples, output("examples")), save_all({"scene": mosaic}, output("")) / "scene.png"


def example_micrographs(side: int = 256) -> tuple[Path, Path]:
    """Folders of four synthetic micrographs, of plates in a matrix with cracks, and of strokes on three."""
    textures, images, marks = datasets.builtin_textures(), {}, {}
    for k in range(4):
        noise = np.random.default_rng(k).normal(size=(2, side, side))
        plates, ridge = ndimage.gaussian_filter(noise[0], (10, 4)), ndimage.gaussian_filter(noise[1], 24)
        truth = np.where(np.abs(ridge) < np.hypot(*np.gradient(ridge)), 3, np.where(plates > 0, 2, 1))
        matrix, plate = (np.roll(textures[name], 70 * k, 0)[:side, :side] for name in ("sand", "gravel"))
        shades = [80 + matrix // 3, 120 + plate // 4, 40 + matrix // 4]
        images[f"field {k + 1}"] = np.choose(truth - 1, shades)
        is_stroke = (np.arange(side)[:, None] % 64 // 2 == 16) | (
            (truth == 3) & (np.arange(side) < side // 3)
        )
        marks[f"field {k + 1}"] = (truth * is_stroke).astype(np.uint8)
    marks.popitem()
    return save_all(images, output("micrographs")), save_all(marks, output("strokes"))


def images_by_name(folder: str | os.PathLike) -> dict[str, Path]:
    """The images in a folder, by their paths within it."""
    root = full_path(folder)
    return {path.relative_to(root).as_posix(): path for path in find_images(root)}


def label_image(labels: np.ndarray | str, image: np.ndarray | str) -> np.ndarray:
    """The label of each of the image's pixels, as `describe_regions` reads it."""
    return read_labels(labels, image, shape_of(image), "labels").numbers()


def example_cells(side: int = 384) -> tuple[np.ndarray, np.ndarray]:
    """Round cells of a fine or a coarse texture on a dark ground, and a label for each."""
    textures, rng = datasets.builtin_textures(), np.random.default_rng(0)
    image, labels = rng.integers(10, 20, (side, side), np.uint8), np.zeros((side, side), np.uint16)
    for label, corner in enumerate(np.ndindex(side // 48, side // 48), 1):
        inside = disk(48 * np.array(corner) + rng.uniform(20, 28, 2), rng.uniform(9, 20), shape=image.shape)
        image[inside], labels[inside] = textures[rng.choice(["sand", "gravel"])][inside], label
    return image, labels


def example_raster(side: int) -> Path:
    """A mosaic as a tiled 16-bit GeoTIFF of half-metre pixels, with a corner of no-data."""
    image = datasets.mosaic(datasets.builtin_textures(), 6, seed=5)[0]
    raster = np.pad(image.astype(np.uint16) * 16 + 1, (0, max(side - len(image), 0)), "symmetric")[
        :side, :side
    ]
    for row in range(side // 3):
        raster[row, : side // 3 - row] = 0
    layout = {"height": side, "width": side, "count": 1, "dtype": raster.dtype, "tiled": True, "nodata": 0}
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.5, 0, 5e5, 0, -0.5, 5e6)}
    with (
        whole_file(output("raster.tif")) as partial,
        rasterio.open(partial, "w", "GTiff", **layout, **place) as file,
    ):
        file.write(raster, 1)
    return output("raster.tif")
