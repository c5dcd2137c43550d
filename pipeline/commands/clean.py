import logging
import shutil

from pipeline.commands.common.context import CommandContext
from pipeline.utils.files import lock_directory

logger = logging.getLogger(__name__)
CACHE_DIRECTORIES = ("cache", "demo/working/cache", "practice/working/cache")
# Matched by name, since WORKING_DIR may contain a cache directory with the user's own files.
CACHE_ENTRY_PATTERNS = ("train-????????", "test-????????", "unzipped-????????", "torchvision")


def run_command(context: CommandContext) -> None:
    patterns = [f"{cache}/{entry}" for cache in CACHE_DIRECTORIES for entry in CACHE_ENTRY_PATTERNS]
    freed_bytes = 0
    for directory in [directory for pattern in patterns for directory in context.settings.working_dir.glob(pattern)]:
        with lock_directory(directory):
            for entry in (entry for entry in directory.iterdir() if entry.name != ".lock"):
                freed_bytes += sum(path.stat().st_size for path in [entry, *entry.rglob("*")] if path.is_file())
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    logger.info(f"Freed {freed_bytes / 1e6:,.0f} MB of caches. Inputs, runs and submissions are unchanged.")
