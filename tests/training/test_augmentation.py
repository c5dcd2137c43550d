import numpy as np
import pytest
import torch
from torch.nn import functional
from torchvision.transforms.v2 import functional as reference

from pipeline.config.recipe import AugmentationConfig
from pipeline.training import augmentation


@pytest.mark.parametrize(("padding", "mode"), [("zeros", "constant"), ("reflect", "reflect")])
def test_crops_equal_those_of_a_padded_image(padding, mode):
    image = torch.randint(1, 256, (6, 7, 3), dtype=torch.uint8)
    padded = np.pad(image.numpy(), ((2, 2), (2, 2), (0, 0)), mode)
    crops = [padded[top : top + 6, left : left + 7] for top in range(5) for left in range(5)]
    for is_flipped in (False, True):
        actual = augmentation.apply_crop_and_flip(
            image.repeat(400, 1, 1, 1), 2, padding, torch.full((400,), is_flipped)
        )
        assert {crop.numpy().tobytes() for crop in actual} == {
            (c[:, ::-1] if is_flipped else c).tobytes() for c in crops
        }


@pytest.mark.parametrize("name", ["brightness", "contrast", "saturation"])
def test_jitter_matches_torchvision_with_per_image_factors(name):
    image = 0.35 + 0.3 * torch.rand(3, 8, 8)
    adjust = getattr(reference, f"adjust_{name}")
    low, high = adjust(image, 0.8), adjust(image, 1.2)
    actual = augmentation.apply_color_jitter(image.repeat(200, 1, 1, 1), AugmentationConfig(**{name: 0.2}))
    blend_factors = ((actual - low) * (high - low)).sum((1, 2, 3), keepdim=True) / (high - low).square().sum()
    assert torch.allclose(actual, low + blend_factors * (high - low), atol=1e-3)
    assert -0.01 < blend_factors.min() < 0.1 < 0.9 < blend_factors.max() < 1.01


def test_hue_rotates_colors_and_preserves_gray():
    image = torch.tensor([[0.6, 0.4, 0.4], [0.5, 0.5, 0.5]]).T.reshape(1, 3, 1, 2).repeat(200, 1, 1, 1)
    actual = augmentation.apply_color_jitter(image, AugmentationConfig(hue=0.1))
    hues = (reference._color._rgb_to_hsv(actual)[:, 0, 0, 0] + 0.5) % 1 - 0.5
    assert torch.allclose(actual[..., 1], image[..., 1], atol=1e-5)
    assert (hues.min().item(), hues.max().item()) == pytest.approx((-0.1, 0.1), abs=0.01)


def test_cutout_fills_one_square():
    assert ((augmentation.apply_cutout(torch.ones(50, 3, 16, 16), 5) == 0.5).sum((1, 2, 3)) == 75).all()


def test_resized_crops_vary_and_stay_in_bounds():
    x_coordinates, y_coordinates = torch.meshgrid(torch.arange(40.0), torch.arange(32.0), indexing="xy")
    actual = augmentation.apply_random_resized_crop(
        torch.stack([x_coordinates, y_coordinates]).repeat(500, 1, 1, 1), 0.5, 0.6
    )
    assert actual.shape == (500, 2, 16, 20)
    for indices, length in ((actual[:, 0, 0], 40), (actual[:, 1, :, 0], 32)):
        values = (indices[:, -1] - indices[:, 0]) / (length - 2)
        assert (values.min().item(), values.max().item()) == pytest.approx((0.6, 1), abs=0.02)
        assert (indices.diff() > 0).all()  # an out-of-bounds crop would be reflected
        assert indices[:, 0].min() < 0.5 < 0.3 * length < indices[:, 0].max()


@pytest.mark.parametrize(("scale", "window", "has_cutout"), [(1, 0.6, True), (0.75, 1, True), (0.75, 0.6, False)])
def test_resized_crop_replaces_cutout_only_at_reduced_resolution(scale, window, has_cutout):
    black, spec = torch.zeros(4, 16, 16, 3, dtype=torch.uint8), AugmentationConfig(cutout=8, window=window)
    actual = augmentation.augment_images(black, spec, torch.zeros(4, dtype=torch.bool), scale)
    assert (actual.shape[2], actual.any()) == (16 * scale, has_cutout)


@pytest.mark.parametrize("name", ["mixup", "cutmix"])
def test_soft_targets_equal_pixel_proportions(name):
    images = torch.stack([torch.zeros(3, 16, 16), torch.ones(3, 16, 16)])
    mixed, targets = augmentation.apply_mixup_cutmix(images, torch.tensor([0, 1]), AugmentationConfig(**{name: 5}), 2)
    assert 0 < targets[0, 1] < 1
    assert torch.allclose(mixed.mean((1, 2, 3)), targets[:, 1], atol=1e-5)


def test_grid_sample_receives_contiguous_input_for_mps(monkeypatch):
    monkeypatch.setattr(functional, "grid_sample", lambda images, *_, **__: images.is_contiguous())
    assert augmentation.apply_random_resized_crop(torch.rand(2, 8, 8, 3).permute(0, 3, 1, 2), 0.5, 0.6)
