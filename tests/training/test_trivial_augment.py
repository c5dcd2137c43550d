import pytest
import torch
from torchvision.transforms.v2 import functional as reference

from pipeline.config.recipe import AugmentationConfig
from pipeline.training.augmentation import augment_images
from pipeline.training.trivial_augment import OPERATIONS


@pytest.mark.parametrize(
    ("operation_index", "strength", "apply_reference"),
    [
        (5, 90 / 135, lambda images: images.rot90(1, (2, 3))),
        (6, 0.5, lambda images: reference.adjust_brightness(images, 1.495)),
        (7, -0.5, lambda images: reference.adjust_saturation(images, 0.505)),
        (8, 0.5, lambda images: reference.adjust_contrast(images, 1.495)),
        (9, 0.5, lambda images: reference.adjust_sharpness(images, 1.495)),
        (10, 0.5, lambda images: reference.posterize((images * 255).round().byte(), 5) / 255),
        (11, -0.5, lambda images: reference.solarize(images, 0.5)),
    ],
)
def test_operations_match_torchvision(operation_index, strength, apply_reference):
    images = torch.randint(256, (2, 3, 8, 8)) / 255
    actual = OPERATIONS[operation_index](images, torch.full((2, 1, 1, 1), strength)).clamp(0, 1)
    assert torch.allclose(actual, apply_reference(images), atol=1e-3)


@pytest.mark.parametrize("key", ["trivial_augment", "vertical_flip", "rotation"])
def test_images_of_a_batch_are_augmented_independently(key):
    pixels = torch.randint(256, (1, 8, 8, 3), dtype=torch.uint8).repeat(28, 1, 1, 1)
    images = augment_images(pixels, AugmentationConfig(**{key: 1}), torch.zeros(28, dtype=torch.bool))
    assert len(images.unique(dim=0)) >= (2 if key == "vertical_flip" else 20)
    assert 0 <= images.min() <= images.max() <= 1
