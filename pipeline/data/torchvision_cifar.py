"""Loading CIFAR-10 through torchvision, for the practice competition."""

from pathlib import Path

import numpy as np
from torchvision.datasets import CIFAR10

from pipeline.utils.errors import PipelineError


def load_cifar10(cifar_dir: Path | None, download_directory: Path, is_train: bool) -> list[tuple[np.ndarray, str]]:
    """Pixels and class names from `cifar_dir`, or downloaded if it is None."""
    root = cifar_dir.parent if cifar_dir and cifar_dir.name == CIFAR10.base_folder else cifar_dir or download_directory
    try:
        dataset = CIFAR10(root, train=is_train, download=cifar_dir is None)
    except (RuntimeError, OSError) as error:
        cause = f"{root} has no complete copy of CIFAR-10" if cifar_dir else f"Downloading CIFAR-10 failed ({error})"
        raise PipelineError(f"{cause}. Set CIFAR_DIR to the directory that contains {CIFAR10.base_folder}.") from error
    return [(pixels, dataset.classes[target]) for pixels, target in zip(dataset.data, dataset.targets, strict=True)]
