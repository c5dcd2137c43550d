import logging
from pathlib import Path

from pipeline.commands.common.context import CommandContext
from pipeline.data.splits import create_stratified_split
from pipeline.experiments.run_spec import resolve_adapted_recipe
from pipeline.reports.layout import format_competition_summary

logger = logging.getLogger(__name__)


def run_command(context: CommandContext) -> Path:
    competition = context.competition
    recipe, image_size = resolve_adapted_recipe(context.settings, competition)
    logger.info(format_competition_summary(competition, recipe, image_size))
    train_ids = create_stratified_split(competition.labels, recipe).index
    test_ids = competition.sample_test_ids(context.settings.test_sample_fraction)
    competition.extract_images(image_size, train_ids, test_ids)
    logger.info(f"{len(train_ids):,} training and {len(test_ids):,} test images are in {competition.cache_directory}.")
    context.suggest_next("train")
    return competition.cache_directory
