from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from pipeline.data.competition_writer import write_competition
from pipeline.data.profile import DataProfile, select_image_size
from tests.support.helpers import train_tiny


def render_glyphs(characters, count):
    generator = np.random.default_rng(0)
    for index in range(count):
        image, character = Image.new("L", (28, 28)), characters[index % len(characters)]
        font = ImageFont.load_default(int(generator.integers(18, 25)))
        ImageDraw.Draw(image).text(tuple(14 + generator.integers(-2, 3, 2)), character, 255, font, anchor="mm")
        yield image.rotate(generator.uniform(-10, 10)), f"glyph {ord(character)}"


@pytest.mark.parametrize("characters", ["0123456789", "bd", "abcdefghijklmnopqrstuvwxyz"])
def test_digits_and_letters_are_not_mirrored(tmp_path, monkeypatch, characters):
    monkeypatch.chdir(tmp_path)
    write_competition(Path("input"), "kaggle", render_glyphs(characters, 260), render_glyphs(characters, 4))
    recipe = train_tiny(num_epochs=1, sample_fraction=0.1).recipe
    assert recipe.augmentation.flip == "none"
    assert (
        train_tiny(num_epochs=1, sample_fraction=0.1, augmentation={"flip": "random"}).recipe.augmentation.flip
        == "random"
    )


def test_symmetric_classes_are_mirrored(trained_run):
    assert trained_run.recipe.augmentation.flip == "alternate"


@pytest.mark.parametrize(
    ("median_size", "is_uniform", "expected"),
    [((28, 28), True, (28, 28)), ((32, 96), True, (32, 96)), ((600, 800), True, (64, 64)), ((43, 50), False, (40, 40))],
)
def test_default_image_size(median_size, is_uniform, expected):
    profile = DataProfile(
        median_size=median_size, has_uniform_size=is_uniform, orientation_score=0.5, is_mirror_safe=True
    )
    assert select_image_size(profile, 64) == expected
