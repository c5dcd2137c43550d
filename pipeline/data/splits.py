"""Stratified sampling and train/validation splits.

Each class is ordered by a hash of the seed and the id. A sample is a prefix of that order, and an image's split
follows from its rank. So a smaller sample is a subset of a larger one, and no image changes split.
"""

import hashlib

import numpy as np
import pandas as pd

from pipeline.config.recipe import Hyperparameters
from pipeline.data.ids import sort_naturally

# These names are stored in runs, and the column is public as `Run.split["side"]`.
SPLIT_COLUMN = "side"
TRAIN, VALIDATION = "train", "validation"
PARENT_TRAIN = "earlier"  # trained on only by the START_FROM run


def create_stratified_split(labels: pd.Series, config: Hyperparameters, fold: int | None = None) -> pd.DataFrame:
    """The sampled images, with their label and split, in the order of `labels`."""
    sort_keys = [hashlib.sha256(f"{config.split_seed}:{image_id}".encode()).digest() for image_id in labels.index]
    shuffled = labels.iloc[sorted(range(len(sort_keys)), key=sort_keys.__getitem__)]
    by_class = shuffled.to_frame("label").groupby("label")["label"]
    rank_in_class = by_class.cumcount().loc[labels.index].to_numpy()
    class_size = by_class.transform("size").loc[labels.index].to_numpy()
    if config.folds:
        is_validation = rank_in_class % config.folds == fold
    else:
        # Rank 0 always trains and rank 1 validates, so the smallest sample has both splits.
        fraction = config.validation_fraction
        crosses_integer = _round_up(rank_in_class * fraction) > _round_up((rank_in_class - 1) * fraction)
        is_validation = (rank_in_class > 0) & crosses_integer
    is_sampled = rank_in_class < np.maximum(_round_up(class_size * config.sample_fraction), config.folds or 2)
    columns = {"label": labels, SPLIT_COLUMN: np.where(is_validation, VALIDATION, TRAIN)}
    return pd.DataFrame(columns, index=labels.index, dtype=object)[is_sampled]


def get_split_labels(split: pd.DataFrame, split_name: str) -> pd.Series:
    return split["label"][split[SPLIT_COLUMN] == split_name]


def exclude_parent_training_ids(split: pd.DataFrame, parent_labels: pd.Series) -> pd.DataFrame:
    """Remove from validation the images that the initial weights were trained on, and record them."""
    parent_only = parent_labels.drop(get_split_labels(split, TRAIN).index, errors="ignore")
    parent_rows = parent_only.to_frame("label").assign(**{SPLIT_COLUMN: PARENT_TRAIN})
    merged = pd.concat([split.drop(parent_rows.index, errors="ignore"), parent_rows])
    return merged.loc[sort_naturally(merged.index)]


def _round_up(values: np.ndarray) -> np.ndarray:
    return np.ceil(values - 1e-9)  # in floating point, 30 * 0.1 > 3
