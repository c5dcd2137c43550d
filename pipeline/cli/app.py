"""`cifar-pipeline COMMAND --setting value`: a subcommand per command, and a flag per setting."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import cyclopts

from pipeline.cli.hints import format_cli_command
from pipeline.cli.process import run_as_process
from pipeline.commands import COMMANDS
from pipeline.config.settings import SETTING_FIELDS, format_setting_help
from pipeline.version import VERSION


def main(arguments: list[str] | None = None) -> None:
    app = cyclopts.App(
        name="cifar-pipeline",
        help="Kaggle image classification, from its files to a checked submission. Where a message or the "
        "manual says make train NUM_EPOCHS=3, type cifar-pipeline train --num-epochs 3.",
        version=VERSION,
        help_format="plaintext",
        result_action="return_none",
    )
    signature = inspect.Signature([_create_flag(name) for name in SETTING_FIELDS])
    for index, (command_name, description) in enumerate(COMMANDS.items()):
        app.command(_create_handler(command_name, signature), name=command_name, help=description, sort_key=index)
    app(arguments)


def _create_handler(command_name: str, signature: inspect.Signature) -> Callable[..., None]:
    def handle_command(**overrides: Any) -> None:
        run_as_process(command_name, overrides, format_cli_command)

    handle_command.__signature__ = signature  # type: ignore[attr-defined]
    handle_command.__annotations__ = {name: flag.annotation for name, flag in signature.parameters.items()}
    return handle_command


def _create_flag(name: str) -> inspect.Parameter:
    """Values remain strings, so that Settings validates every interface with the same messages."""
    value_type = list[str] if name == "runs" else bool if SETTING_FIELDS[name].default is False else str
    flag = cyclopts.Parameter(
        help=format_setting_help(name), negative=(), show_default=False, consume_multiple=name == "runs"
    )
    annotation = Annotated[value_type | None, flag]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
