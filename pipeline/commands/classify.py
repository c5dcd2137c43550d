import logging

import numpy as np
import pandas as pd

from pipeline.commands.common.context import CommandContext
from pipeline.data.image_files import load_image_files
from pipeline.experiments.explain_run import explain_predictions
from pipeline.experiments.predict_run import predict_pixels
from pipeline.reports.image_grid import render_classified_images
from pipeline.utils.errors import PipelineError, format_truncated_list
from pipeline.utils.files import write_atomic

logger = logging.getLogger(__name__)
MAX_EXPLAINED_IMAGES = 50


def run_command(context: CommandContext) -> pd.DataFrame:
    root = context.settings.images
    if root is None or not root.exists():
        raise PipelineError(f"IMAGES={root or ''} does not exist. Set IMAGES to an image or a directory of images.")
    run = context.resolve_run()
    pixels, failed_paths = load_image_files(root, run.metadata.image_size)
    if not pixels:
        raise PipelineError(f"There is no decodable image at {root}. Set IMAGES to an image or a directory of images.")
    images = np.stack(list(pixels.values()))
    table = predict_pixels(run, images, context.runtime)
    table.index = pd.Index(list(pixels), name="picture")
    logger.info(f"Run {run.name} assigns every image to one of its {table.shape[1]} classes.")
    for name, row in table.iterrows():
        logger.info(f"{name}: " + ", ".join(f"{label} {value:.0%}" for label, value in row.nlargest(3).items()))
    grid_path = context.settings.working_dir / "classify" / "grad-cam.png"
    images, displayed_rows = images[:MAX_EXPLAINED_IMAGES], table.iloc[:MAX_EXPLAINED_IMAGES]
    heatmaps = explain_predictions(run, images, displayed_rows.idxmax(axis=1).tolist(), context.runtime.model_factory)
    write_atomic(grid_path, render_classified_images(images, heatmaps, displayed_rows))
    logger.info(f"Grad-CAM of {len(displayed_rows)} of {len(table)} images: {grid_path}")
    if failed_paths:
        context.partial_failure = (
            f"These images could not be decoded: {format_truncated_list(failed_paths)}. Replace them."
        )
    return table
