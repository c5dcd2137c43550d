"""Rows of the image cache that are read from disk on demand, for data larger than memory."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from pipeline.utils.processes import can_start_workers

CHUNK_BYTES = 64 << 20
STREAMING_WORKERS = 2


@dataclass
class MappedImages:
    """Indexed like a uint8 NHWC array. It holds a path instead of the mapping, so that pickling it is cheap."""

    path: str
    image_size: tuple[int, int]
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, indices: slice | np.ndarray) -> np.ndarray:
        row_count = int(self.rows.max(initial=0)) + 1
        return np.asarray(
            np.memmap(self.path, np.uint8, "r", shape=(row_count, *self.image_size, 3))[self.rows[indices]]
        )

    def stream_batches(self, batches: list[np.ndarray]) -> Iterator[np.ndarray]:
        """DataLoader workers read ahead, so that the disk and the training step overlap."""
        from torch import Generator
        from torch.utils.data import DataLoader

        from pipeline.data.workers import initialize_worker

        yield from DataLoader(
            self,  # type: ignore[arg-type]
            sampler=batches,
            batch_size=None,
            collate_fn=np.asarray,  # arrays pass through a pipe; tensors would need shared memory
            num_workers=STREAMING_WORKERS if len(batches) > 1 and can_start_workers() else 0,
            generator=Generator(),
            worker_init_fn=partial(initialize_worker, os.getpid()),
        )


def iter_chunks(images: np.ndarray | MappedImages) -> Iterator[np.ndarray]:
    chunk_length = max(1, CHUNK_BYTES // max(1, images[:1].nbytes))
    return (images[start : start + chunk_length] for start in range(0, len(images), chunk_length))
