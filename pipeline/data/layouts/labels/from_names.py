"""Deriving labels from directory names or file name prefixes."""

import re

import pandas as pd

from pipeline.config.layout import DIRECTORY_LABELS, FILE_NAME_LABELS
from pipeline.data.ids import create_id_index
from pipeline.data.layouts.labels.source import LabelSource
from pipeline.data.layouts.locate import (
    InputFiles,
    MissingInputError,
)
from pipeline.data.readers import ImageReader
from pipeline.utils.errors import PipelineError, format_truncated_list

FILE_NAME_LABEL_PATTERN = re.compile(r"(\D.*?)[ ._-]*\(?\d+\)?\.\w+")


def derive_labels_from_names(files: InputFiles, reader: ImageReader, convention: str | None) -> LabelSource:
    ids = create_id_index(reader.list_ids())
    names = pd.Series([reader.get_member_name(image_id).removeprefix("./") for image_id in ids], ids, dtype=object)
    parts = [name.split("/") for name in names]
    # The first level at which directories differ; shared levels are wrappers, and deeper ones are subgroups.
    depths = (
        depth
        for depth in range(max(map(len, parts), default=0))
        if len({path[depth] for path in parts if len(path) > depth + 1}) > 1
    )
    if convention != FILE_NAME_LABELS and (depth := next(depths, None)) is not None:
        if len(unlabelled_names := names[[len(path) <= depth + 1 for path in parts]]):
            raise PipelineError(
                f"{reader.location}: {format_truncated_list(unlabelled_names)} is in no class directory. Move it."
            )
        rows = pd.DataFrame({"label": [path[depth] for path in parts], "row": names}, dtype=object)
        has_subgroups = len({tuple(path[depth:-1]) for path in parts}) > rows["label"].nunique()
        return LabelSource(rows, reader.location, "directory names", has_subgroups=has_subgroups)
    matches = [FILE_NAME_LABEL_PATTERN.fullmatch(path[-1]) for path in parts]
    prefixes = [match[1] for match in matches if match]
    if convention != DIRECTORY_LABELS and all(matches) and 1 < len(set(prefixes)) <= len(prefixes) / 2:
        return LabelSource(pd.DataFrame({"label": prefixes, "row": names}, dtype=object), reader.location, "file names")
    raise MissingInputError(
        f"There are no labels for {reader.location} in {files.location}: no table such as trainLabels.csv lists its "
        "images, and they have no class directories or name prefixes. Add the table, or set layout.labels."
        + files.format_unsupported_files()
    )
