"""Synthetic images for the demo: ten classes of shape on noisy backgrounds."""

from collections.abc import Iterator

import numpy as np

SHAPES = ("bars", "circle", "cross", "diamond", "dots", "frame", "plus", "ring", "square", "triangle")


def generate_shapes(image_count: int, seed: int, side_length: int = 32) -> Iterator[tuple[np.ndarray, str]]:
    generator = np.random.default_rng(seed)
    grid = np.linspace(-1, 1, side_length)
    for class_index in generator.permutation(image_count) % len(SHAPES):
        (center_x, center_y), radius = generator.uniform(-0.25, 0.25, 2), generator.uniform(0.45, 0.7)
        x, y = np.meshgrid((grid - center_x) / radius, (grid - center_y) / radius)
        dark, light = generator.uniform(0, 110, 3), generator.uniform(130, 255, 3)
        foreground, background = (dark, light) if generator.random() < 0.5 else (light, dark)
        pixels = np.where(_create_mask(SHAPES[class_index], x, y)[..., None], foreground, background)
        pixels = pixels + generator.normal(0, 20, (side_length, side_length, 3))
        yield pixels.clip(0, 255).astype(np.uint8), SHAPES[class_index]


def _create_mask(shape: str, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    abs_x, abs_y = abs(x), abs(y)
    max_norm, distance = np.maximum(abs_x, abs_y), np.hypot(x, y)
    masks: dict[str, np.ndarray] = {
        "bars": abs(abs_y - 0.6) < 0.25,
        "circle": distance < 1,
        "cross": abs(abs_x - abs_y) < 0.3,
        "diamond": abs_x + abs_y < 1,
        "dots": np.hypot(abs_x - 0.6, abs_y - 0.6) < 0.35,
        "frame": max_norm > 0.65,
        "plus": np.minimum(abs_x, abs_y) < 0.25,
        "ring": abs(distance - 0.8) < 0.2,
        "square": max_norm < 0.85,
        "triangle": 2 * abs_x < y + 1,
    }
    mask: np.ndarray = masks[shape] & (max_norm < 1)
    return mask
