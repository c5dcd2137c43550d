"""Training labels, and where they were found."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd


@dataclass
class LabelSource:
    # Columns `label` and `row`, indexed by id. Without a table, `row` is the file's name.
    rows: pd.DataFrame
    path: Path
    description: str
    column: str | None = None
    # Whether a deeper directory level also varies, and could therefore be part of the class.
    has_subgroups: bool = False
