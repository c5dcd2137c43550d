"""Grids of captioned images as PNG bytes. Pillow renders them several times faster than matplotlib."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from pipeline.config.recipe import AugmentationConfig

COLUMN_COUNT, TILE_SIZE, SPACING, LINE_HEIGHT = 10, 96, 14, 15
TEXT_COLOR, CORRECT_COLOR, INCORRECT_COLOR = "#222222", "#00694d", "#c23b00"


class Tile(NamedTuple):
    pixels: np.ndarray
    caption: Sequence[str] = ()
    is_correct: bool | None = None


def render_image_grid(tiles: Sequence[Tile], column_headers: bool = False) -> bytes:
    """With `column_headers`, only the top row is captioned."""
    font = ImageFont.truetype(Path(mpl.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 12)
    caption_height = LINE_HEIGHT * max(len(tile.caption) for tile in tiles)
    row_height = TILE_SIZE + (6 if column_headers else caption_height + SPACING)
    row_count, top_margin = -(-len(tiles) // COLUMN_COUNT), 4 + (caption_height + 2 if column_headers else 0)
    canvas = Image.new("RGB", (COLUMN_COUNT * (TILE_SIZE + SPACING) - 6, top_margin + row_count * row_height), "white")
    draw = ImageDraw.Draw(canvas)
    for index, (pixels, caption, is_correct) in enumerate(tiles):
        row, column = divmod(index, COLUMN_COUNT)
        left, top = 4 + column * (TILE_SIZE + SPACING), top_margin + row * row_height
        canvas.paste(Image.fromarray(pixels).resize((TILE_SIZE, TILE_SIZE), Image.Resampling.NEAREST), (left, top))
        if is_correct is False:  # a border and a symbol, so that colour is not the only cue
            border = (left - 3, top - 3, left + TILE_SIZE + 2, top + TILE_SIZE + 2)
            draw.rectangle(border, outline=INCORRECT_COLOR, width=3)
        for line_index, line in enumerate(() if column_headers and row else caption):
            symbol, color = "", TEXT_COLOR
            if is_correct is not None and line_index == 0:
                symbol, color = ("✓ ", CORRECT_COLOR) if is_correct else ("✗ ", INCORRECT_COLOR)
            line = symbol + " ".join(line.split())[:40]
            while draw.textlength(line, font) > TILE_SIZE + SPACING - 3:
                line = line[:-2] + "…"
            caption_top = 2 if column_headers else top + TILE_SIZE + 4
            draw.text((left, caption_top + line_index * LINE_HEIGHT), line, color, font)
    png = io.BytesIO()
    canvas.save(png, "PNG", compress_level=3)
    return png.getvalue()


def overlay_heatmaps(pixels: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """Blend (count, height, width) values from 0 to 1 into uint8 NHWC images."""
    colors = mpl.colormaps["inferno"](maps, bytes=True)[..., :3]
    return (0.45 * pixels + 0.55 * colors).astype(np.uint8)


def render_augmentation_samples(pixels: np.ndarray, config: AugmentationConfig) -> bytes:
    """The first of two images, and augmented versions of it. MixUp and CutMix use the second."""
    import torch

    from pipeline.training.augmentation import apply_mixup_cutmix, augment_images

    tiles = [Tile(pixels[0], ["original"])]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        for column in range(1, COLUMN_COUNT):
            images = augment_images(torch.tensor(pixels), config, torch.full((len(pixels),), bool(column % 2)))
            images, _ = apply_mixup_cutmix(images, torch.zeros(len(pixels), dtype=torch.long), config, num_classes=2)
            tiles.append(Tile(images[0].mul(255).round().byte().permute(1, 2, 0).numpy()))
    return render_image_grid(tiles)


def render_classified_images(images: np.ndarray, heatmaps: np.ndarray, probabilities: pd.DataFrame) -> bytes:
    """`probabilities` is indexed by the images' paths."""
    captions = (
        [str(row.idxmax()), f"confidence {row.max():.0%}", Path(str(path)).name]
        for path, row in probabilities.iterrows()
    )
    return render_image_grid(list(map(Tile, overlay_heatmaps(images, heatmaps), captions)))
