import logging
from pathlib import Path

from pipeline.commands.common.context import CommandContext
from pipeline.data.splits import create_stratified_split
from pipeline.experiments.report_run import write_report
from pipeline.experiments.run_lookup import RunNotFoundError
from pipeline.experiments.run_spec import resolve_adapted_recipe
from pipeline.reports.run_page import write_data_page

logger = logging.getLogger(__name__)


def run_command(context: CommandContext) -> Path:
    competition = context.competition
    try:
        run = context.resolve_run()
    except RunNotFoundError:
        recipe, image_size = resolve_adapted_recipe(context.settings, competition)
        split = create_stratified_split(competition.labels, recipe, fold=0)
        (images,) = competition.extract_images(image_size, train_ids=split.index)
        path = write_data_page(context.settings.working_dir / "data", split, recipe, images.get_images)
        logger.info(f"No matching run exists yet, so {path} shows only the data.")
        context.suggest_next("train")
        return path
    path = write_report(run, competition, context.runtime, context.solution, context.settings.metric)
    logger.info(f"Wrote {path}; its figures are also in {path.parent / 'figures'}.")
    context.suggest_next("compare")
    return path
