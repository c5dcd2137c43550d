"""A run's cached test probabilities, stored in chunks so that prediction can resume."""

import numpy as np
import pandas as pd

from pipeline.data.ids import create_id_index, pack_strings
from pipeline.inference.tta import list_view_stages
from pipeline.runs.probability_files import read_probabilities, write_probabilities
from pipeline.runs.run import CORRUPT_FILE_ERRORS, Run
from pipeline.utils.files import hash_parts


def _get_view_suffix(run: Run) -> str:
    """Format 1 cached every configured TTA view, including those absent from the training augmentation."""
    stages = list_view_stages(run.recipe)
    return f"-{hash_parts(repr(stages))[:8]}" if sum(map(len, stages)) < run.recipe.views.count else ""


class PredictionCache:
    """Of a single model. The key is the test data, the TTA views and the backend."""

    def __init__(self, run: Run, test_fingerprint: str, backend: str = "torch") -> None:
        backend_suffix = "" if backend == "torch" else f"-{backend}"
        self.classes = run.metadata.classes
        self.directory = run.folder / "test" / (test_fingerprint[:16] + _get_view_suffix(run) + backend_suffix)

    def read_all(self) -> pd.DataFrame:
        """Corrupt chunks are treated as missing."""
        chunks = [pd.DataFrame(index=create_id_index([]), columns=self.classes, dtype=np.float32)]
        for path in sorted(self.directory.glob("*.npz")):
            try:
                with np.load(path) as arrays:
                    chunks.append(read_probabilities(arrays, self.classes))
            except CORRUPT_FILE_ERRORS:
                continue
        probabilities = pd.concat(chunks)
        return probabilities[~probabilities.index.duplicated()]

    def write_chunk(self, probabilities: pd.DataFrame) -> None:
        name = hash_parts(pack_strings(probabilities.index).data)[:16]
        write_probabilities(self.directory / f"{name}.npz", probabilities)
