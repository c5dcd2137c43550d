import logging

from pipeline.commands.common.context import CommandContext
from pipeline.config.catalog import load_named_recipes

logger = logging.getLogger(__name__)


def run_command(context: CommandContext) -> list[str]:
    for name, config in load_named_recipes().items():
        logger.info(f"{name:16}{config['description']}")
    context.suggest_next("train", recipe="fast")
    return list(load_named_recipes())
