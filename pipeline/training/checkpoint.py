"""The state saved after each epoch, from which training resumes deterministically."""

import io
import logging
import pickle
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pipeline.utils.files import write_atomic

logger = logging.getLogger(__name__)
STORED_KEYS = {
    "history": "history",
    "trainer_state": "trainer",
    "best_epoch": "kept_epoch",
    "best_state_dict": "kept_weights",
}


@dataclass
class Checkpoint:
    """No RNG state is needed, since each epoch is seeded from the recipe's seed and its index."""

    history: list[dict[str, float]] = field(default_factory=list)
    trainer_state: dict[str, Any] = field(default_factory=dict)
    best_epoch: int = 0
    best_state_dict: dict[str, Tensor] = field(default_factory=dict)


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    buffer = io.BytesIO()  # torch.save would report a full disk as a RuntimeError
    torch.save({key: getattr(checkpoint, name) for name, key in STORED_KEYS.items()}, buffer)
    write_atomic(path, buffer.getvalue())


def load_checkpoint(path: Path) -> Checkpoint:
    """An empty checkpoint if the file is missing or corrupt."""
    if not path.exists():
        return Checkpoint()
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not verify checksums
            if archive.testzip() is None:
                stored = torch.load(path, map_location="cpu", weights_only=True)
                return Checkpoint(**{name: stored[key] for name, key in STORED_KEYS.items()})
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, TypeError, KeyError, EOFError):
        pass
    logger.warning(f"{path} is corrupt, so training restarts from scratch.")
    return Checkpoint()
