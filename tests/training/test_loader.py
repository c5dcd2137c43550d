import numpy as np

from pipeline.config.catalog import build_recipe
from pipeline.training.loader import ImageArrayDataset, TrainLoader
from pipeline.training.plan import EpochPlan
from tests.support.helpers import CPU


def create_loader(count, **changes):
    pixels = np.zeros((count, 2, 2, 3), np.uint8)
    pixels[:, :, 0] = 255
    return TrainLoader(ImageArrayDataset(pixels, np.zeros(count, np.int64)), build_recipe("basic", changes), 2, CPU)


def test_alternating_flip_yields_both_orientations():
    loader = create_loader(30, augmentation={"flip": "alternate"})
    epochs = [list(loader.iter_batches(EpochPlan(images=30, steps=1, scale=1), seed))[0] for seed in (1, 2)]  # noqa: RUF015
    assert (sum(batch.images[batch.indices.argsort()] for batch in epochs) == 1).all()


def test_sampler_selects_the_lowest_margins():
    loader = create_loader(30, selection={"keep": 0.5, "noise": 0})
    for batch in loader.iter_batches(EpochPlan(images=30, steps=3, scale=1), 1):
        loader.sampler.update_margins(batch.indices, batch.indices.float())
    batch = next(loader.iter_batches(EpochPlan(images=15, steps=1, scale=1), 2))
    assert sorted(batch.indices.tolist()) == list(range(15))
