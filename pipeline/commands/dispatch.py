"""Resolving a command's settings and running it."""

import logging
import os
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.commands.common.context import CommandContext
from pipeline.config.loading import expand_home_directory
from pipeline.config.settings import Settings
from pipeline.experiments.runtime import Runtime, is_under_torchrun
from pipeline.hardware.allocator import retain_freed_memory
from pipeline.runs.run import Run
from pipeline.utils.errors import PipelineError, translate_os_errors

logger = logging.getLogger(__name__)
DISTRIBUTED_COMMANDS = ("train", "predict", "refit", "study", "quick", "demo")


class CommandOutcome(NamedTuple):
    result: Any
    context: CommandContext


def run_command(command_name: str, overrides: dict[str, Any], **arguments: Any) -> CommandOutcome:
    """`overrides` are settings; `arguments` are passed to the command's function."""
    with translate_os_errors(), retain_freed_memory():
        # For other commands STUDY selects a run, which a CONFIG file's value must not do.
        ignored_file_keys = () if command_name == "study" else ("study",)
        settings = Settings.resolve(_replace_runs_with_names(overrides), ignored_file_keys)
        process_count = int(os.environ["WORLD_SIZE"]) if is_under_torchrun() else settings.nproc
        if process_count > 1 and command_name == "tune":
            logger.warning(f"tune trains in one process, so NPROC={process_count} does not apply.")
        process_count = process_count if command_name in DISTRIBUTED_COMMANDS else 1
        log_path = settings.working_dir / "workers.log"
        with Runtime(
            settings.device, settings.model_factory, process_count, log_path, settings.backend, settings.cuda_graphs
        ) as runtime:
            context = CommandContext(settings, runtime)
            if process_count > 1 and is_under_torchrun():
                executor = runtime.executor  # every rank must join, even if the command needs no model
                if int(os.environ["RANK"]):
                    executor.run_worker_loop()
                    return CommandOutcome(None, context)
            result = import_module(f"pipeline.commands.{command_name}").run_command(context, **arguments)
        return CommandOutcome(result, context)


def _replace_runs_with_names(overrides: dict[str, Any]) -> dict[str, Any]:
    """Replace each Run in `overrides` with its name, and derive `working_dir` from it."""
    implied_settings: dict[str, Path] = {}

    def replace_run(value: Any) -> Any:
        if isinstance(value, Run):
            working_dir = value.folder.parent.parent
            if Run(value.folder).metadata.identity != value.metadata.identity:
                raise PipelineError(f"Run {value.name} was deleted, and another run now has its name. Train it again.")
            explicit_dir = overrides.get("working_dir") or implied_settings.setdefault("working_dir", working_dir)
            if expand_home_directory(explicit_dir).resolve() != working_dir.resolve():
                raise PipelineError(
                    f"Run {value.name} is in {working_dir}, not in WORKING_DIR={explicit_dir}. Use one."
                )
            return value.name
        return [replace_run(item) for item in value] if isinstance(value, list | tuple) else value

    overrides = {key: replace_run(value) for key, value in overrides.items()}
    return overrides | implied_settings
