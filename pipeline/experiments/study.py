"""Training a study's variants on one split."""

import logging
import re
from pathlib import Path

from pipeline.config.catalog import load_study_variants
from pipeline.config.settings import Settings
from pipeline.data.competition import Competition
from pipeline.data.splits import VALIDATION, get_split_labels
from pipeline.experiments.monitoring import Monitoring
from pipeline.experiments.report_run import ensure_report
from pipeline.experiments.run_spec import build_run_spec, resolve_recipe
from pipeline.experiments.runtime import Runtime
from pipeline.experiments.train_run import train_or_reuse_run
from pipeline.runs.run import Run
from pipeline.runs.store import RunStore
from pipeline.utils.errors import PipelineError

logger = logging.getLogger(__name__)
SPLIT_SETTINGS = {"sample_fraction", "validation_fraction", "split_seed", "folds"}
# They apply to the whole command, so a study file cannot set them.
COMMAND_SETTINGS = {"repeats", "metric", "layout", "competition", "input_dir", "working_dir"}


def train_study(
    settings: Settings, competition: Competition, store: RunStore, runtime: Runtime
) -> dict[str, list[Run]]:
    """Each variant's runs, one per seed."""
    runs: dict[str, list[Run]] = {}
    variants = _resolve_variants(settings)
    _validate_parent_splits(variants, competition, store)
    for name, variant in variants.items():
        first_seed, name_prefix = resolve_recipe(variant).seed, f"{get_study_name(settings.study)}-{_create_slug(name)}"
        for seed in range(first_seed, first_seed + settings.repeats):
            logger.info(f"Variant {name}, seed {seed}")
            spec = build_run_spec(variant.with_overrides(seed=seed, repeats=1), competition, store)
            runtime.start_run(variant.model_factory)
            run = train_or_reuse_run(
                spec,
                competition,
                store,
                runtime,
                name_prefix=name_prefix,
                force_retrain=variant.retrain,
                monitoring=Monitoring(tensorboard=variant.tensorboard),
            )
            ensure_report(run, competition, runtime)
            runs.setdefault(name, []).append(run)
    return runs


def get_study_name(study: str) -> str:
    return _create_slug(Path(study).stem)


def _resolve_variants(settings: Settings) -> dict[str, Settings]:
    """Validate every variant before any trains, and give all the first one's split."""
    file_values = load_study_variants(settings.study)
    variants = {name: settings.with_defaults(values) for name, values in file_values.items()}
    for key in sorted(COMMAND_SETTINGS):
        if any(getattr(variant, key) != getattr(settings, key) for variant in variants.values()):
            raise PipelineError(f"STUDY={settings.study} sets {key}. Move it to the command line or to CONFIG.")
    split = resolve_recipe(next(iter(variants.values()))).model_dump(include=SPLIT_SETTINGS)
    if not (split["validation_fraction"] or split["folds"]):
        raise PipelineError("A study selects its best variant on validation. Set VALIDATION_FRACTION above 0.")
    variants = {name: variant.with_defaults(split) for name, variant in variants.items()}
    for name, variant in variants.items():
        if resolve_recipe(variant).model_dump(include=SPLIT_SETTINGS) != split:
            raise PipelineError(
                f"Variant {name} has a different split. Set the fractions once, at the top of the file."
            )
    return variants


def _validate_parent_splits(variants: dict[str, Settings], competition: Competition, store: RunStore) -> None:
    """START_FROM removes that run's training images from the validation split."""
    if not any(variant.start_from for variant in variants.values()):
        return
    splits = (build_run_spec(variant, competition, store).splits[0] for variant in variants.values())
    id_sets = {frozenset(get_split_labels(split, VALIDATION).index) for split in splits}
    if len(id_sets) > 1 or not all(id_sets):
        raise PipelineError(
            "The run in START_FROM was trained on some of the study's validation images. "
            "Give the study that run's SAMPLE_FRACTION, VALIDATION_FRACTION and SPLIT_SEED."
        )


def _create_slug(text: str) -> str:
    return re.sub(r"\W+", "-", text.lower()).strip("-")[:30] or "study"
