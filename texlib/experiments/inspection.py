"""Score a defect detector on the AITEX fabrics, or on built-in textures with planted defects."""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage
from sklearn.metrics import roc_auc_score

from .. import datasets
from .._core.compute import threaded
from .._core.types import Images
from ..defects.detector import DefectDetector
from .sources import ImageSet, NamedImages, real_or_builtin, tiled
from .workspace import output, save_all

_FABRICS = ("00", "02", "03")
KINDS = ("speck", "line", "patch")
_COLUMNS = range(1280, 4096, 256)  # left of these, some strips show the background
_TRAINING_STRIPS = 4
_NEAR = 8  # pixels from the mask, within which a peak counts as a hit


def planted(texture: np.ndarray, kind: str, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A copy of an 8-bit texture with a defect, and the defect's mask."""
    rng = np.random.default_rng(seed)
    down, across = np.indices(texture.shape) - rng.uniform(0.25, 0.75, (2, 1, 1)) * min(texture.shape)
    angle, distance = rng.uniform(0, np.pi), np.hypot(down, across)
    mask = {
        "speck": distance < 2,
        "line": (np.abs(down * np.cos(angle) + across * np.sin(angle)) < 0.7) & (distance < 20),
        "patch": distance < 14,
    }[kind]
    flawed = np.rot90(texture)[::-1] if kind == "patch" else texture * 0.5
    return np.where(mask, flawed, texture).astype(np.uint8), mask


def cloth(name: str) -> tuple[NamedImages, NamedImages, NamedImages]:
    """Good tiles to learn from, others to pass, and flawed ones stacked on their masks."""
    surface = 120 + datasets.builtin_textures()[name] // 3  # as faint as a photograph of cloth
    tiles = list(tiled({name: surface}, 128).values())
    flawed = {f"{kind} {k}": np.stack(planted(tiles[k], kind, k)) for k, kind in enumerate(KINDS, 13)}
    return {f"tile {k}": tiles[k] for k in range(10)}, {f"tile {k}": tiles[k] for k in range(10, 13)}, flawed


def example_folders() -> tuple[Path, Path]:
    """A folder of good cloth, and one to inspect."""
    good, clean, flawed = cloth("herringbone")
    mixed = dict(clean) | {name: pair[0] for name, pair in flawed.items()}
    return save_all(good, output("good")), save_all(mixed, output("to inspect"))


def fitted(good: Images, false_alarm_rate: float) -> tuple[DefectDetector, list[str]]:
    """A detector, and its warnings as sentences for a caption."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        return DefectDetector(false_alarm_rate).fit(good), [str(each.message) for each in caught or []]


def fabrics() -> ImageSet:
    """Tiles named ``fabric/role/name``. The role is train, clean, unmarked or defective, which has a mask."""

    def builtin() -> NamedImages:
        return {
            f"{name}/{role}/{key}": image
            for name in ("herringbone", "tweed")
            for role, images in zip(("train", "clean", "defective"), cloth(name), strict=True)
            for key, image in images.items()
        }

    return real_or_builtin("AITEX tiles", _aitex_tiles, builtin)


def _aitex_tiles() -> NamedImages:
    strips, tiles = datasets.load("aitex"), dict[str, np.ndarray]()

    def cut(strip: np.ndarray) -> list[np.ndarray]:
        return [strip[:, left : left + 256] for left in _COLUMNS if left + 256 <= strip.shape[1]]

    for fabric in _FABRICS:
        own = [stem for stem in strips if stem.endswith(f"_{fabric}")]
        for place, stem in enumerate(stem for stem in own if stem.startswith("NoDefect")):
            role = "train" if place < _TRAINING_STRIPS else "clean"
            tiles |= {f"{fabric}/{role}/{place} {k}": tile for k, tile in enumerate(cut(strips[stem]))}
        for name in (stem.partition("/")[2] for stem in own if stem.startswith("Defect")):
            marked = np.any(
                [strips[stem] for stem in strips if stem.startswith(f"Mask_images/{name}")], axis=0
            )
            pairs = list(map(np.stack, zip(cut(strips[f"Defect_images/{name}"]), cut(marked), strict=True)))
            tiles |= {f"{fabric}/defective/{name} {k}": pair for k, pair in enumerate(pairs) if pair[1].any()}
            if unmarked := [pair[0] for pair in pairs if not pair[1].any()]:
                tiles[f"{fabric}/unmarked/{name}"] = unmarked[len(unmarked) // 2]
    return tiles


class Fabric(NamedTuple):
    train: list[np.ndarray]
    clean: list[np.ndarray]
    unmarked: list[np.ndarray]
    defective: list[np.ndarray]

    def tests(self) -> tuple[list[np.ndarray], np.ndarray]:
        """The tiles to score, and whether each is defective."""
        tests = self.clean + self.unmarked + [pair[0] for pair in self.defective]
        return tests, np.arange(len(tests)) >= len(tests) - len(self.defective)


def by_fabric(tiles: NamedImages) -> dict[str, Fabric]:
    return {
        name: Fabric(
            *([v for k, v in tiles.items() if k.startswith(f"{name}/{role}/")] for role in Fabric._fields)
        )
        for name in dict.fromkeys(key.split("/")[0] for key in tiles)
    }


def scores(tiles: NamedImages) -> pd.DataFrame:
    """A row for each fabric, in per cent."""
    return 100 * pd.DataFrame({name: _score(each) for name, each in by_fabric(tiles).items()}).T.rename_axis(
        "fabric"
    )


def _score(fabric: Fabric) -> dict[str, float]:
    tests, is_defective = fabric.tests()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # too few to confirm 1%
        detector, from_four = (DefectDetector().fit(fabric.train[:count]) for count in (None, 4))
    margins = detector.decision_function(tests)

    def is_hit(pair: np.ndarray) -> bool:
        return (
            ndimage.distance_transform_edt(pair[1] == 0).flat[detector.defect_map(pair[0]).argmax()] <= _NEAR
        )

    return {
        "AUROC": roc_auc_score(is_defective, -margins),
        "AUROC from four tiles": roc_auc_score(is_defective, -from_four.score_samples(tests)),
        "peak on the defect": float(np.mean(threaded(is_hit, fabric.defective))),
        "clean tiles passed": np.mean(margins[: len(fabric.clean)] >= 0),
        "defects caught": np.mean(margins[is_defective] < 0),
    }
