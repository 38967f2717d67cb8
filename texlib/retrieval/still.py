"""The picture that stands for a search panel on a static page."""

from collections.abc import Callable
from importlib.resources import files

from PIL import Image, ImageDraw, ImageFont

from .session import State
from .thumbnails import MOST_SHOWN, SIZE, hit_pictures, thumbnail


def still(state: State | None, message: str, name_of: Callable[[str], str]) -> Image.Image:
    """The query on the left and the results in rows of four."""
    shown = state.hits[:MOST_SHOWN] if state else []
    side, across, down = 2 * SIZE + 44, SIZE + 8, SIZE + 44
    height = max(2, (len(shown) + 3) // 4) * down + 28 if state else 28
    page = Image.new("RGB", (side + 24 + 4 * across, height), "white")
    font = ImageFont.truetype(str(files("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans.ttf"), 12)
    draw = ImageDraw.Draw(page)
    draw.text((8, 6), message or "Run this in JupyterLab to search.", "black", font)

    def place(picture: Image.Image, x: int, y: int, room: int, name: str, note: str) -> None:
        page.paste(picture, (x, y))
        while font.getlength(name := name.replace("\n", " ")) > room:
            name = name[:-2] + "…"
        draw.text((x, y + picture.height + 4), f"{name}\n{note}", "black", font)

    if state:
        _, name, preview = state.subject
        small = thumbnail(preview.picture, side)._replace(shape=preview.shape)
        note = f"box {state.box}" if state.box else "whole image"
        place(small.outlined(state.box), 8, 28, side, f"Query: {name}", note)
    for k, (hit, picture) in enumerate(zip(shown, hit_pictures(shown), strict=True)):
        x, y = side + 24 + k % 4 * across, 28 + k // 4 * down
        # A still is saved with its notebook, and a distance's last digits depend on the processor.
        place(picture, x, y, SIZE, f"{k + 1}. {name_of(hit.path)}", f"{hit.height}×{hit.width} area")
    return page
