"""The .npz format of probabilities by id."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.data.ids import pack_strings, unpack_strings
from pipeline.utils.files import open_atomic


def write_probabilities(path: Path, probabilities: pd.DataFrame, **extra_arrays: np.ndarray) -> None:
    arrays = {"ids": pack_strings(probabilities.index), "probabilities": probabilities.to_numpy(np.float32)}
    with open_atomic(path) as file:
        np.savez(file, allow_pickle=False, **arrays, **extra_arrays)


def read_probabilities(arrays: Mapping[str, np.ndarray], classes: list[str]) -> pd.DataFrame:
    probabilities = arrays["probabilities"]
    if not np.isfinite(probabilities).all():
        raise ValueError("non-finite probabilities")
    return pd.DataFrame(probabilities, index=unpack_strings(arrays["ids"]), columns=classes)
