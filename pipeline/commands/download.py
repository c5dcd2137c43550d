import logging
from pathlib import Path

from pipeline.commands.common.context import CommandContext
from pipeline.config.catalog import load_known_competitions
from pipeline.submission.kaggle import KaggleClient
from pipeline.utils.errors import PipelineError
from pipeline.utils.files import lock_directory

logger = logging.getLogger(__name__)


def run_command(context: CommandContext) -> Path:
    settings, competition = context.settings, context.competition
    with lock_directory(competition.cache_directory / "download"):
        if competition.has_training_data() and competition.has_test_data():
            zip_name = competition.files.location.stem.lower()
            if zip_name in load_known_competitions() and zip_name != competition.name:
                raise PipelineError(
                    f"{competition.files.location} is not COMPETITION={competition.name}. Move it, or set INPUT_DIR."
                )
            logger.info("The competition's files are already present; delete them to download again.")
        else:
            path = settings.input_dir / f"{settings.competition}.zip"
            KaggleClient(settings.competition).download_competition(path)
            logger.info(f"Downloaded {path}; it needs no unpacking.")
    context.suggest_next("quick")
    return settings.input_dir
