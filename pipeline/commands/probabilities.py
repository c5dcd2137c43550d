import pandas as pd

from pipeline.commands.common.context import CommandContext
from pipeline.data.ids import convert_to_public_ids
from pipeline.experiments.predict_run import predict_test_images
from pipeline.utils.errors import PipelineError


def run_command(context: CommandContext, split_name: str) -> pd.DataFrame:
    if split_name not in ("test", "validation"):
        raise PipelineError(f"part={split_name} is not allowed. Use 'test' or 'validation'.")
    run = context.resolve_run()
    if split_name == "test":
        ids = context.competition.sample_test_ids(context.settings.test_sample_fraction)
        table = predict_test_images(run, ids, context.competition, context.runtime)
    else:
        table = run.validation.probabilities
    return table.set_axis(convert_to_public_ids(table.index))
