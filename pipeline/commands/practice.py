import logging
from pathlib import Path

from pipeline.commands.common.context import CommandContext
from pipeline.data.competition_writer import write_competition, write_project_config
from pipeline.data.torchvision_cifar import load_cifar10
from pipeline.utils.files import lock_directory

logger = logging.getLogger(__name__)


def run_command(context: CommandContext) -> Path:
    config_path, paths = write_project_config(context.settings.working_dir / "practice")
    with lock_directory(config_path.parent):
        if not paths["solution"].exists():
            download_directory = context.competition.cache_directory / "torchvision"
            train, test = (load_cifar10(context.settings.cifar_dir, download_directory, flag) for flag in (True, False))
            logger.info(f"Writing {len(train):,} training and {len(test):,} test images to {paths['input_dir']}")
            write_competition(paths["input_dir"], "practice", train, test)
    logger.info("The practice competition is ready.")
    context.suggest_next("train predict score", config=config_path)
    return config_path
