"""Scoring the best trials of a search on more images than its validation split has."""

import pandas as pd

from pipeline.data.competition import Competition
from pipeline.data.mapped_images import iter_chunks
from pipeline.experiments.predict_run import predict_pixels
from pipeline.experiments.runtime import Runtime
from pipeline.runs.run import LabelledProbabilities, Run

FINALIST_COUNT = 5
MAX_EXTRA_IMAGES = 5_000


def predict_held_out_images(
    runs: list[Run], parent: Run | None, competition: Competition, runtime: Runtime
) -> list[LabelledProbabilities]:
    """For runs with one split: its validation images, and labelled images outside its sample.

    A small sample's validation noise exceeds the differences between trials. At most as many images as the sample
    has are added, which costs each run less than an epoch.
    """
    split, (_, validation_labels) = runs[0].split_table, runs[0].validation
    unused = competition.labels.drop(split.index).drop(parent.training_labels.index if parent else [], errors="ignore")
    if unused.empty:
        return [run.validation for run in runs]
    labels = unused.sample(min(len(unused), len(split), MAX_EXTRA_IMAGES), random_state=runs[0].recipe.split_seed)
    (cache,) = competition.extract_images(runs[0].metadata.image_size, train_ids=labels.index)

    def predict_run(run: Run) -> LabelledProbabilities:
        chunks = iter_chunks(cache.map_images(labels.index))
        extra = pd.concat(predict_pixels(run, pixels, runtime) for pixels in chunks).set_axis(labels.index)
        return LabelledProbabilities(
            pd.concat([run.validation.probabilities, extra]), pd.concat([validation_labels, labels])
        )

    return list(map(predict_run, runs))
