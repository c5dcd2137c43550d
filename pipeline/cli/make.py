"""`python -m pipeline.cli.make COMMAND [VARIABLE ...]`. Values are environment variables, so no shell parses them."""

import logging
import os
import socket
import sys

from pipeline.cli.hints import format_make_command
from pipeline.cli.process import run_as_process
from pipeline.config.settings import SETTING_FIELDS, Settings

logger = logging.getLogger("pipeline.cli.make")
VARIABLES = [name.upper() for name in SETTING_FIELDS]
RUN_COMMANDS = ("predict", "refit", "export", "report", "classify", "check", "score", "submit")


def main(command_name: str, *command_line_variables: str) -> None:
    values = {variable: os.environ[variable] for variable in VARIABLES if os.environ.get(variable)}
    # Settings rejects these, with a suggestion.
    values |= {name: os.environ.get(name, "") for name in command_line_variables if name not in VARIABLES}
    if "NAME" not in command_line_variables and values.get("NAME", "").lower() == socket.gethostname().lower():
        values.pop("NAME", None)  # WSL sets it to the host name
    if inherited := [f"{name}={value}" for name, value in values.items() if name not in command_line_variables]:
        logger.info(f"From the environment: {' '.join(inherited)}")
    goals = os.environ.get("PIPELINE_GOALS", "").split()
    earlier_goals = goals[: goals.index(command_name)] if command_name in goals else []
    if "tune" in earlier_goals and command_name in ("train", "predict", "refit"):
        sys.exit(f"Error: {command_name} would not use the tuned recipe. Run the command that tune printed.")
    arguments = {name.lower(): value for name, value in values.items()}
    # The settings specified the input of refit or finalize; later commands use its result, which is the latest run.
    if {"refit", "finalize"} & set(earlier_goals) and command_name in RUN_COMMANDS:
        from pipeline.runs.store import RunStore  # imports pandas, before run_as_process would handle Ctrl-C

        latest = RunStore(Settings.resolve(arguments).working_dir).read_latest()
        if latest:
            arguments = {key: value for key, value in arguments.items() if key != "name" or command_name == "refit"}
            arguments["run"] = latest.name
    run_as_process(command_name, arguments, format_make_command)


if __name__ == "__main__":
    main(*sys.argv[1:])
