"""Seeding the global random generators without affecting the caller's."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def set_global_seed(seed: int) -> None:
    """A custom model may draw from any of the three."""
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed % 2**32)


@contextmanager
def preserve_random_state() -> Iterator[None]:
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_initialized() else []):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
