"""Running one command as the only job of this process."""

import atexit
import gc
import io
import logging
import sys
from typing import Any

from pipeline.cli.hints import CommandFormatter, collect_hint_values
from pipeline.utils.errors import PipelineError

logger = logging.getLogger(__name__)


def run_as_process(command_name: str, overrides: dict[str, Any], format_command: CommandFormatter) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # the console's encoding may lack characters of a class or path
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports create many long-lived objects, which the collector would traverse repeatedly and again at exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        from pipeline.commands.dispatch import run_command  # imports pandas, which --help does not need

        _, context = run_command(command_name, overrides)
    except PipelineError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        alternative = ", or finalize to keep the best epoch so far" if command_name == "train" else ""
        print(f"\nInterrupted. Run the same command to resume{alternative}.", file=sys.stderr)
        sys.exit(130)
    if context.partial_failure:
        sys.exit(f"Error: {context.partial_failure}")
    if next_step := context.next_step:
        values = collect_hint_values(next_step.command_names, overrides, next_step.settings)
        logger.info(f"Next: {format_command(next_step.command_names, values)}")
