import pipeline
from tests.support.helpers import TINY_OVERRIDES, raises_pipeline_error, snapshot_files


def test_demo_does_not_modify_the_real_project(submission_path):
    initial_files = snapshot_files("input") | snapshot_files("submissions") | snapshot_files("working/runs")
    assert pipeline.demo(model=TINY_OVERRIDES["model"]) > 0.7
    assert initial_files == snapshot_files("input") | snapshot_files("submissions") | snapshot_files("working/runs")
    with raises_pipeline_error("comes from the demo data"):
        pipeline.submit(config="working/demo/settings.toml")
