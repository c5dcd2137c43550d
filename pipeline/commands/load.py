from pipeline.commands.common.context import CommandContext
from pipeline.models.classifier import ImageModel
from pipeline.runs.weights import load_model


def run_command(context: CommandContext) -> ImageModel:
    return load_model(context.resolve_run(), context.runtime.model_factory)
