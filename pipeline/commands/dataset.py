from pathlib import Path

import pandas as pd

from pipeline.commands.common.context import CommandContext
from pipeline.data.dataset import PngDataset
from pipeline.data.decoder import Transform
from pipeline.data.ids import convert_to_public_ids
from pipeline.data.readers.directory import DirectoryReader
from pipeline.data.splits import TRAIN, create_stratified_split, get_split_labels
from pipeline.experiments.run_spec import build_run_spec, resolve_recipe
from pipeline.utils.errors import PipelineError


def run_command(context: CommandContext, split_name: str, transform: Transform | None) -> PngDataset:
    if split_name not in ("train", "validation", "test"):
        raise PipelineError(f"part={split_name} is not allowed. Use 'train', 'validation' or 'test'.")
    competition, class_indices = context.competition, None
    if split_name == "test":
        images, ids = competition.test_images, competition.sample_test_ids(context.settings.test_sample_fraction)
    else:
        labels = _resolve_split_labels(context, split_name)
        competition.validate_train_ids()
        images, ids = competition.train_images, labels.index
        class_indices = list(map(competition.classes.index, labels))
    payloads: dict[str, bytes | Path]
    if isinstance(reader := images.reader, DirectoryReader):  # read on access, so any size works
        payloads = {image_id: (reader.path / reader.get_member_name(image_id)).absolute() for image_id in ids}
    else:
        payloads = dict(reader.read_images(ids))
    public_ids = convert_to_public_ids(ids).tolist()
    files = dict(zip(public_ids, map(payloads.__getitem__, ids), strict=True))
    targets = None if class_indices is None else dict(zip(public_ids, class_indices, strict=True))
    return PngDataset(files, targets, transform, competition.classes)


def _resolve_split_labels(context: CommandContext, split_name: str) -> pd.Series:
    settings, competition = context.settings, context.competition
    if settings.run or settings.name or settings.runs:
        run = context.resolve_run()
        return run.training_labels if split_name == TRAIN else run.split_table["label"].drop(run.training_labels.index)
    if settings.start_from:
        return get_split_labels(build_run_spec(settings, competition, context.store).splits[0], split_name)
    return get_split_labels(create_stratified_split(competition.labels, resolve_recipe(settings), fold=0), split_name)
