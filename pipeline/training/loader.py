"""Producing augmented training batches on the device, from pixels in memory or on disk."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pipeline.config.recipe import Recipe
from pipeline.data.mapped_images import MappedImages
from pipeline.distributed.collectives import get_rank, get_world_size
from pipeline.hardware.device import DeviceContext
from pipeline.training.augmentation import apply_mixup_cutmix, augment_images
from pipeline.training.plan import EpochPlan
from pipeline.training.sampler import HardExampleSampler

# On a GPU, several batches are augmented together, since launching the kernels costs more than running them.
GPU_CHUNK_BYTES = 32 << 20


@dataclass
class ImageArrayDataset:
    """uint8 NHWC pixels, and their class indices."""

    pixels: np.ndarray | MappedImages
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.targets)


class Batch(NamedTuple):
    """This rank's shard of a batch."""

    indices: Tensor
    images: Tensor
    targets: Tensor
    global_batch_size: int


class TrainLoader:
    def __init__(self, dataset: ImageArrayDataset, recipe: Recipe, num_classes: int, context: DeviceContext) -> None:
        self.augmentation, self.num_classes, self.context = recipe.augmentation, num_classes, context
        self.pixels = dataset.pixels if isinstance(dataset.pixels, MappedImages) else torch.from_numpy(dataset.pixels)
        if isinstance(self.pixels, Tensor) and context.has_free_memory(self.pixels.nbytes):
            self.pixels = self.pixels.to(context.device)
        self._image_bytes = dataset.pixels[:1].nbytes
        self.targets = torch.from_numpy(dataset.targets).to(context.device)
        self.sampler = HardExampleSampler(len(dataset), recipe.selection, context.device)
        # With alternating flips, whether each image is flipped the next time that it is sampled.
        generator = torch.Generator().manual_seed(recipe.seed)
        self.flip_state = (torch.rand(len(dataset), generator=generator) < 0.5).to(context.device)

    def iter_batches(self, plan: EpochPlan, seed: int) -> Iterator[Batch]:
        order = self.sampler.sample_indices(plan.images, seed).to(self.context.device)
        shard = slice(get_rank(), None, get_world_size())
        batches = order.tensor_split(plan.steps)
        is_cuda = self.context.device.type == "cuda"
        chunk_length = max(1, GPU_CHUNK_BYTES // (len(batches[0]) * self._image_bytes)) if is_cuda else 1
        chunks = [batches[start : start + chunk_length] for start in range(0, plan.steps, chunk_length)]
        local_indices = [torch.cat([indices[shard] for indices in chunk]) for chunk in chunks]
        for chunk, chunk_indices, pixels in zip(chunks, local_indices, self._load_pixels(local_indices), strict=True):
            if pixels.device != order.device:
                pixels = (pixels.pin_memory() if is_cuda else pixels).to(order.device, non_blocking=is_cuda)
            sizes = [len(indices[shard]) for indices in chunk]
            chunk_images = augment_images(pixels, self.augmentation, self.flip_state[chunk_indices], plan.scale)
            chunk_images = chunk_images.contiguous(memory_format=self.context.memory_format)
            parts = zip(chunk, chunk_images.split(sizes), self.targets[chunk_indices].split(sizes), strict=True)
            for indices, images, targets in parts:
                images, targets = apply_mixup_cutmix(images, targets, self.augmentation, self.num_classes)
                yield Batch(
                    indices[shard], images.contiguous(memory_format=self.context.memory_format), targets, len(indices)
                )
        self.flip_state[order] = ~self.flip_state[order]

    def _load_pixels(self, chunks: list[Tensor]) -> Iterator[Tensor]:
        if isinstance(pixels := self.pixels, MappedImages):
            return map(torch.from_numpy, pixels.stream_batches([indices.cpu().numpy() for indices in chunks]))
        storage_indices = [indices.to(pixels.device) for indices in chunks]  # copies synchronise, so all come first
        return (pixels.index_select(0, indices) for indices in storage_indices)

    def state_dict(self) -> dict[str, Tensor]:
        return {"turns": self.flip_state, "margins": self.sampler.margins}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.flip_state.copy_(state["turns"])
        self.sampler.margins.copy_(state["margins"])
