"""Decoding a stream of batches with PngDataset in DataLoader worker processes."""

import os
import traceback
import warnings
from collections.abc import Callable, Generator, Iterable
from functools import partial
from typing import Any, TypeVar

import torch
from torch.utils.data import DataLoader

from pipeline.data.dataset import PngDataset
from pipeline.data.decoder import EncodedImage
from pipeline.utils.errors import PipelineError
from pipeline.utils.processes import exit_when_parent_exits

Collated = TypeVar("Collated")


def decode_in_workers(
    batches: Iterable[list[EncodedImage]],
    image_size: tuple[int, int],
    collate: Callable[[list[Any]], Collated],
    num_workers: int,
) -> Generator[Collated]:
    """Yield one collated result per batch, in order."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This DataLoader will create")
        loader = DataLoader(
            PngDataset({}, image_size=image_size),
            batch_sampler=batches,
            num_workers=num_workers,
            collate_fn=collate,
            generator=torch.Generator(),  # otherwise the caller's global generator advances
            worker_init_fn=partial(initialize_worker, os.getpid()),
        )
        try:
            yield from loader
        except BaseException as error:
            traceback.clear_frames(error.__traceback__)  # the frames would keep the workers alive
            if isinstance(error, PipelineError) and "Original Traceback" in str(error):
                # The DataLoader embeds the worker's traceback in the message.
                raise PipelineError(str(error).rpartition(f".{type(error).__name__}: ")[2].strip()) from None
            raise


def initialize_worker(parent_pid: int, _worker_index: int) -> None:
    exit_when_parent_exits(parent_pid)
