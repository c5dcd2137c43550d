"""A competition's labels, test ids, images and submission format, each inferred or loaded on first use."""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.config.catalog import load_known_competitions
from pipeline.config.layout import LayoutConfig
from pipeline.config.loading import normalize_keys, read_toml
from pipeline.config.recipe import MetricName
from pipeline.config.settings import Settings
from pipeline.data.cache import ImageCache, populate_caches
from pipeline.data.id_validation import validate_label_ids, validate_sample_ids
from pipeline.data.ids import create_id_index, format_submission_ids, sort_naturally
from pipeline.data.image_set import ImageSet
from pipeline.data.images import remove_image_extension
from pipeline.data.labels import list_classes, resolve_labels
from pipeline.data.layouts import locate
from pipeline.data.layouts.image_sources import find_image_source
from pipeline.data.layouts.labels.selection import find_label_source
from pipeline.data.layouts.labels.source import LabelSource
from pipeline.data.layouts.locate import InputFiles, MissingInputError, find_input_files, list_kaggle_mounts
from pipeline.data.layouts.submission_format import SubmissionFormat, find_sample_submission, infer_submission_format
from pipeline.data.layouts.tasks import reject_localization_columns, reject_unsupported_labels
from pipeline.data.profile import DataProfile
from pipeline.data.readers.pixel_table import PixelTableReader
from pipeline.data.tables import Table

ORIGIN_FILE, LAYOUT_FILE = "origin.txt", "competition.toml"
KAGGLE_ORIGIN = "kaggle"


@dataclass(frozen=True)
class DataOptions:
    name: str | None = None
    layout: LayoutConfig = field(default_factory=LayoutConfig)
    num_workers: int | None = None
    search_kaggle: bool = False
    label_matching: str = "auto"
    allow_unlabelled: bool = False


class Competition:
    def __init__(self, input_dir: Path, cache_directory: Path, options: DataOptions | None = None) -> None:
        self.input_dir, self.cache_directory, self.options = input_dir, cache_directory, options or DataOptions()
        self._are_train_ids_valid = False

    @cached_property
    def files(self) -> InputFiles:
        def has_both_splits(files: InputFiles) -> bool:
            try:
                train_reader = find_image_source(files, "train", self._explicit_layout.train_images)
                test_reader = find_image_source(files, "test", self._explicit_layout.test_images)
            except MissingInputError:
                return False
            # Any directory of images could be the source of both splits, so that needs a sample submission too.
            has_sample = any(map(locate.SAMPLE_NAME_PATTERN.search, files.tables))
            return has_sample or train_reader.location != test_reader.location

        mounts = list_kaggle_mounts(self.options.name) if self.options.search_kaggle else []
        return find_input_files(self.input_dir, self.cache_directory, mounts, has_both_splits)

    @cached_property
    def name(self) -> str | None:
        """COMPETITION; else the name of Kaggle's zip or mount, or of a directory named after a known competition."""
        location = self.files.location
        name = re.sub(r"( \(\d+\))?(\.zip)?$", "", location.name.lower())
        is_from_kaggle = location.is_file() or location.is_relative_to(locate.KAGGLE_INPUT)
        # A zip in CIFAR-10's layout is the default competition's, even if it was renamed.
        is_from_kaggle &= not (
            location.is_file() and {"trainlabels.csv", "train.7z"} <= {*self.files.tables, *self.files.containers}
        )
        return self.options.name or (name if is_from_kaggle or name in load_known_competitions() else None)

    @cached_property
    def layout(self) -> LayoutConfig:
        catalog_layout = load_known_competitions().get(self.name or "", {})
        return LayoutConfig(**catalog_layout | self._explicit_layout.model_dump(exclude_unset=True))

    @cached_property
    def origin(self) -> str:
        """`demo` and `practice` mark the competitions that they generate."""
        origin_path = self.files.tables.get(ORIGIN_FILE)
        return origin_path.read_text(encoding="utf-8").strip() if origin_path else KAGGLE_ORIGIN

    @cached_property
    def train_images(self) -> ImageSet:
        return ImageSet(find_image_source(self.files, "train", self.layout.train_images), "train", self.cache_directory)

    @cached_property
    def test_images(self) -> ImageSet:
        reader = find_image_source(self.files, "test", self.layout.test_images)
        if isinstance(reader, PixelTableReader) and self._sample_rows is not None and "0" in self._sample_rows.index:
            reader.first_row_id = 0
        return ImageSet(reader, "test", self.cache_directory)

    @cached_property
    def label_source(self) -> LabelSource:
        return find_label_source(self.files, self.train_images.reader, self._sample_table, self.layout)

    @cached_property
    def labels(self) -> pd.Series:
        source, matching = self.label_source, self.options.label_matching
        if matching != "exact":
            reject_unsupported_labels(source.rows["label"], source.path)
        # Typo detection applies only to tables, where each row has its own spelling.
        is_from_table = source.path.is_file() and source.rows["row"].dtype != object
        return resolve_labels(source.rows, source.path, matching if is_from_table or matching != "auto" else "exact")

    @cached_property
    def classes(self) -> list[str]:
        return list_classes(self.labels)

    @cached_property
    def profile(self) -> DataProfile:
        self.validate_train_ids()
        return self.train_images.load_profile(self.labels)

    @cached_property
    def submission_format(self) -> SubmissionFormat:
        return self.infer_submission_format(self.classes)

    def infer_submission_format(self, classes: list[str], default_metric: MetricName | None = None) -> SubmissionFormat:
        label_column = self.label_source.column if self.has_training_data() else None
        layout = self.layout.model_copy(update={"metric": self.layout.metric or default_metric})
        return infer_submission_format(self._sample_table, classes, label_column, layout)

    @cached_property
    def test_ids(self) -> pd.Series:
        """Each test id in the submission's format, in the sample submission's order."""
        if self._sample_rows is None:
            ids = create_id_index(sort_naturally(self.test_images.ids))
            ids = ids[~ids.isin(self.labels.index)] if self._is_source_shared() else ids
            names = (self.test_images.reader.get_member_name(image_id).rpartition("/")[2] for image_id in ids)
            return pd.Series(list(map(remove_image_extension, names)), ids, dtype=object)
        if self.has_test_data() and self._sample_table:
            shared_train_ids = self.labels.index if self._is_source_shared() else None
            validate_sample_ids(
                self._sample_rows,
                self._sample_table.path,
                self.test_images,
                shared_train_ids,
                self.layout.extra_test_images,
            )
        return format_submission_ids(self._sample_rows["raw_id"])

    def has_training_data(self) -> bool:
        return self._has_input("label_source")

    def has_test_data(self) -> bool:
        return self._has_input("test_images")

    def sample_test_ids(self, fraction: float) -> pd.Index:
        """The `fraction` of the test ids that is cheapest to read, in the submission's order."""
        ids, source_ids = self.test_ids.index, self.test_images.ids
        if fraction == 1:
            return ids
        return ids[ids.isin(source_ids[source_ids.isin(ids)][: math.ceil(fraction * len(ids) - 1e-9)])]

    def extract_images(
        self, image_size: tuple[int, int], train_ids: pd.Index | None = None, test_ids: pd.Index | None = None
    ) -> list[ImageCache]:
        """Decode the uncached images, and return the cache of each requested split."""
        requests = []
        if train_ids is not None:
            self.validate_train_ids()
            requests.append((self.train_images.get_cache(image_size), train_ids))
        if test_ids is not None:
            requests.append((self.test_images.get_cache(image_size), test_ids))
        populate_caches(requests, self.options.num_workers)
        return [cache for cache, _ in requests]

    def load_test_images(self, image_size: tuple[int, int], ids: pd.Index) -> np.ndarray:
        return self.extract_images(image_size, test_ids=ids)[0].get_images(ids)

    def validate_train_ids(self) -> None:
        if not self._are_train_ids_valid:
            test_image_count = len(self.test_ids) if self._is_source_shared() else 0
            validate_label_ids(
                self.label_source, len(self.labels), self.train_images, test_image_count, self.options.allow_unlabelled
            )
            self._are_train_ids_valid = True

    def _is_source_shared(self) -> bool:
        has_both = self.has_test_data() and self.has_training_data()
        return has_both and self.train_images.reader.location == self.test_images.reader.location

    def _has_input(self, attribute_name: str) -> bool:
        try:
            getattr(self, attribute_name)
        except MissingInputError:
            return False
        return True

    @cached_property
    def _explicit_layout(self) -> LayoutConfig:
        """The settings' [layout] over the input directory's competition.toml."""
        path = self.input_dir / LAYOUT_FILE
        stored = normalize_keys(read_toml(path)) if path.exists() else {}
        layout = stored.get("layout", stored) | self.options.layout.model_dump(exclude_unset=True)
        return Settings.from_dict({"layout": layout}).layout

    @cached_property
    def _sample_table(self) -> Table | None:
        if (path := find_sample_submission(self.files, self.layout)) is None:
            return None
        table = Table(path)
        reject_localization_columns(table.columns, path)
        return table

    @cached_property
    def _sample_rows(self) -> pd.DataFrame | None:
        if (table := self._sample_table) is None:
            return None
        id_column = table.infer_id_column()
        value_column = table.find_column("label") or next(name for name in table.columns if name != id_column)
        return table.index_by_id(id_column, table.get_values(value_column), require_labels=False)
