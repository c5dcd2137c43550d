"""Creating an ensemble run from finished runs."""

from functools import partial, reduce
from pathlib import Path

import pandas as pd

from pipeline.data.splits import SPLIT_COLUMN, TRAIN, VALIDATION
from pipeline.evaluation.ensemble import EnsembleConfig, fit_ensemble
from pipeline.runs.identity import compute_ensemble_identity
from pipeline.runs.metadata import RunMetadata
from pipeline.runs.ranking import select_metric
from pipeline.runs.run import Run
from pipeline.runs.store import RunStore, copy_run
from pipeline.utils.errors import PipelineError
from pipeline.utils.files import lock_directory

MIN_FITTING_IMAGES = 20


def blend_runs(members: list[Run], rule: str, store: RunStore, name: str | None, requested_metric: str | None) -> Run:
    if len(members) < 2 or (rule == "cascade" and len(members) > 2):
        raise PipelineError('Name two or more runs, as in RUNS="a b"; RULE=cascade takes two, the faster one first.')
    metric_name = select_metric(requested_metric, members)
    identity = compute_ensemble_identity(rule, members, metric_name)
    initialize = partial(_create_blend_directory, members, rule, metric_name, identity)
    return store.get_or_create_run(identity, "cascade" if rule == "cascade" else "blend", name, False, initialize)


def _create_blend_directory(members: list[Run], rule: str, metric_name: str, identity: str, directory: Path) -> None:
    first_metadata = members[0].metadata
    labels = pd.concat([member.split_table["label"] for member in members])
    signatures = {(frozenset(run.metadata.classes), run.metadata.image_size, run.metadata.origin) for run in members}
    if len(signatures) > 1 or (labels.groupby("id").nunique() > 1).any():
        raise PipelineError("These runs differ in their classes, labels or IMAGE_SIZE. Blend runs of the same data.")
    labels = labels[~labels.index.duplicated()]
    validation_ids = reduce(pd.Index.intersection, (member.validation.labels.index for member in members))
    if rule != "mean" and len(validation_ids) < MIN_FITTING_IMAGES:
        raise PipelineError(
            f"RULE={rule} needs {MIN_FITTING_IMAGES} images that no member trained on, but there are "
            f"{len(validation_ids)}. Train the members with one VALIDATION_FRACTION above 0, or use RULE=mean."
        )

    ensemble = EnsembleConfig.create_uniform(rule, [member.name for member in members])
    probabilities = members[0].validation.probabilities.loc[validation_ids]
    if len(validation_ids):
        member_probabilities = [member.validation.probabilities for member in members]
        ensemble, probabilities = fit_ensemble(ensemble, member_probabilities, labels.loc[validation_ids], metric_name)
    metadata = RunMetadata(
        identity=identity,
        classes=first_metadata.classes,
        image_size=first_metadata.image_size,
        origin=first_metadata.origin,
        outside_data=any(member.metadata.outside_data for member in members),
        recipe_name=rule,
        metric=metric_name,
        ensemble=ensemble,
    )
    split = labels.to_frame("label").assign(**{SPLIT_COLUMN: TRAIN})
    split.loc[validation_ids, SPLIT_COLUMN] = VALIDATION
    run = Run.create(directory, metadata, split)
    for index, member in enumerate(members):  # copies, so that deleting a member does not affect the blend
        with lock_directory(member.folder):
            copy_run(member, run.get_member_directory(index))
    run.save_ensemble_result(probabilities[first_metadata.classes])
