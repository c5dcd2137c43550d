import logging

from pipeline.commands.common.context import CommandContext
from pipeline.commands.common.scoring import score_submission
from pipeline.commands.common.training import train_run
from pipeline.data.competition_writer import write_competition, write_project_config
from pipeline.data.synthetic import generate_shapes
from pipeline.experiments.create_submission import create_submission
from pipeline.experiments.report_run import ensure_report
from pipeline.reports.text import format_validation_summary
from pipeline.utils.files import lock_directory

logger = logging.getLogger(__name__)
DEMO_DEFAULTS = {"num_epochs": 4, "batch_size": 50}


def run_command(context: CommandContext) -> float:
    context.suggest_next("quick")
    config_path, paths = write_project_config(context.settings.working_dir / "demo")
    settings = context.settings.with_defaults(DEMO_DEFAULTS).with_overrides(**paths)
    with lock_directory(config_path.parent):
        if not paths["solution"].exists():
            logger.info(f"Generating a small competition of shapes in {settings.input_dir}")
            write_competition(settings.input_dir, "demo", generate_shapes(1500, seed=1), generate_shapes(500, seed=2))
    demo = CommandContext(settings, context.runtime)
    run = train_run(demo)
    demo.store.set_latest_run(run)
    logger.info(format_validation_summary(run))
    path = create_submission(run, demo.competition, demo.runtime, settings.submissions_dir, test_fraction=1)
    ensure_report(run, demo.competition, demo.runtime, demo.solution, test_fraction=1)
    score = score_submission(demo, path)
    logger.info(f"Report: {run.folder / 'report.html'}. Any command works on this data with CONFIG={config_path}")
    logger.info(f"For the real competition, put Kaggle's files in {context.settings.input_dir}.")
    return score
