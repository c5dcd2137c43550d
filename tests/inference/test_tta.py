from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.config.catalog import build_recipe
from pipeline.data.competition_writer import write_competition
from pipeline.inference.tta import list_view_stages
from tests.support.helpers import train_tiny


@pytest.mark.parametrize(
    ("augmentation", "expected"),
    [
        ({}, [[0], [1], [2, 3], [4, 5]]),
        ({"flip": "none"}, [[0], [2], [4]]),
        ({"crop": 0, "window": 1}, [[0], [1]]),
        ({"flip": "none", "crop": 0, "window": 1}, [[0]]),
    ],
)
def test_views_are_limited_to_the_training_augmentation(augmentation, expected):
    assert list_view_stages(build_recipe("deep", {"augmentation": augmentation})) == expected


def test_mirrored_classes_stay_distinct_without_flips(project_directory):
    image = np.zeros((16, 16, 3), np.uint8)
    image[:, 4:7] = 255
    image[8:, 7:12, 0] = 255
    examples = [(image, "b"), (image[:, ::-1], "d")]
    write_competition(Path("input"), "kaggle", examples * 100, examples * 5)
    train_tiny(num_epochs=4, augmentation={"flip": "none", "cutout": 0}, views={"threshold": 1})
    assert pipeline.score(pipeline.predict(), solution="input/solution.csv") == 1
