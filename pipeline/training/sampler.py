"""Hard example mining: sampling each epoch's images by their last classification margin."""

import torch
from torch import Tensor

from pipeline.config.recipe import HardExampleMiningConfig
from pipeline.distributed.collectives import all_reduce_sum, is_main_process


class HardExampleSampler:
    def __init__(self, image_count: int, config: HardExampleMiningConfig, device: torch.device) -> None:
        self.config = config
        # The label's logit minus the largest other logit, when the image was last trained on.
        self.margins = torch.zeros(image_count, device=device)

    def sample_indices(self, count: int, seed: int) -> Tensor:
        """The `count` images with the lowest noisy margins, shuffled."""
        margins = self.margins if self.margins.is_cuda else self.margins.cpu()
        generator = torch.Generator(margins.device).manual_seed(seed)
        sort_keys = torch.randn(len(margins), generator=generator, device=margins.device)
        if self.config.keep < 1 and margins.any():
            sort_keys = margins + self.config.noise * margins.std() * sort_keys
        indices = sort_keys.argsort(stable=True)[:count][
            torch.randperm(count, generator=generator, device=margins.device)
        ]
        # Each rank writes the margins of its own images, and `synchronize_margins` sums them.
        self.margins[indices if is_main_process() else slice(None)] = 0
        return indices

    def update_margins(self, indices: Tensor, margins: Tensor) -> None:
        self.margins[indices] = margins

    def synchronize_margins(self) -> None:
        all_reduce_sum(self.margins)
