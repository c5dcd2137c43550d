"""The parts of a competition's layout that a TOML file or the catalogue can state. The rest is inferred."""

from typing import Literal

from pydantic import ConfigDict

from pipeline.config.recipe import ConfigSection, MetricName

# Values of `labels` that name a convention instead of a table.
DIRECTORY_LABELS, FILE_NAME_LABELS = "directories", "file-names"


class LayoutConfig(ConfigSection):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # as in positive_class = 0

    # Paths are relative to the competition's directory or zip, and may continue inside an archive.
    train_images: str | None = None
    test_images: str | None = None
    labels: str | None = None
    sample_submission: str | None = None
    # Columns of the labels table.
    id_column: str | None = None
    label_column: str | None = None
    submission: Literal["label", "probability", "probabilities"] | None = None
    positive_class: str | None = None
    metric: MetricName | None = None
    # Whether the test images may include some that the sample submission omits.
    extra_test_images: bool = False
