"""Prints the estimated run time in seconds of the 94% recipe of cifar10-airbench on this CPU.

That recipe has 200 steps of 2,000 images, and six views of 10,000. Layers of its sizes are timed, and scaled up.
"""

import statistics
import timeit

import torch
from torch import nn

from pipeline.hardware.allocator import retain_freed_memory
from pipeline.hardware.device import select_device


@retain_freed_memory()
def estimate_airbench_seconds() -> float:
    tensor_options = {"dtype": select_device("cpu").dtype, "memory_format": torch.channels_last}
    layers = [nn.Conv2d(3, 24, 2).requires_grad_(False), nn.GELU()]
    for in_channels, width in ((24, 64), (64, 256), (256, 256)):
        layers += [
            nn.Conv2d(in_channels, width, 3, padding=1, bias=False),
            nn.MaxPool2d(2),
            nn.BatchNorm2d(width),
            nn.GELU(),
        ]
        layers += [nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.GELU()]
    network, batch = nn.Sequential(*layers).to(**tensor_options), torch.randn(2000, 3, 32, 32).to(**tensor_options)
    step_seconds = timeit.repeat(lambda: network(batch).amax((2, 3)).sum().backward(), number=1, repeat=7)
    with torch.no_grad():
        view_seconds = timeit.repeat(lambda: network.eval()(batch), number=1, repeat=7)
    return 200 * statistics.median(step_seconds) + 30 * statistics.median(view_seconds)


if __name__ == "__main__":
    print(estimate_airbench_seconds())
