"""A summary of what was inferred about a competition."""

from pipeline.config.recipe import Recipe
from pipeline.data.competition import Competition
from pipeline.evaluation.metrics import METRICS

# From scratch, fewer photographs than this are far less accurate than a fine-tuned backbone.
MAX_TRANSFER_HINT_IMAGES, MIN_PHOTOGRAPH_SIDE_LENGTH = 30_000, 64


def format_competition_summary(competition: Competition, recipe: Recipe, image_size: tuple[int, int]) -> str:
    profile, submission_format, source = competition.profile, competition.submission_format, competition.label_source
    height, width = profile.median_size
    sizes = f"{width}x{height}" if profile.has_uniform_size else f"mixed sizes around {width}x{height}"
    if (profile.median_size, profile.has_uniform_size) != (image_size, True):
        sizes += f", resized to {image_size[1]}x{image_size[0]} (IMAGE_SIZE)"
    test_location = competition.test_images.reader.location if competition.has_test_data() else "none"
    metric_title = METRICS[submission_format.metric].title
    metric_origin = "" if competition.layout.metric else ", assumed (METRIC)"
    flips = "on" if recipe.augmentation.flip != "none" else "off in this recipe" if profile.is_mirror_safe else "off"
    orientation = "mirror-symmetric" if profile.is_mirror_safe else "orientation matters"
    lines = [
        f"Images: training {competition.train_images.reader.location}, test {test_location}; {sizes}",
        f"Labels: {len(competition.labels):,} in {len(competition.classes):,} classes, from {source.description}",
        f"Submission: {submission_format.format_description()}; metric: {metric_title}{metric_origin}",
        f"Horizontal flips: {flips}; the data's orientation score is {profile.orientation_score:.2f} ({orientation})",
    ]
    is_small = len(competition.labels) < MAX_TRANSFER_HINT_IMAGES and min(height, width) >= MIN_PHOTOGRAPH_SIDE_LENGTH
    if is_small and recipe.model.kind != "pretrained":
        lines.append(
            "For this few photographs, RECIPE=transfer usually scores far higher. Its pretrained backbone is external "
            "data, so check that the competition's rules allow it."
        )
    return "\n".join(lines)
