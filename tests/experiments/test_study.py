from pathlib import Path
from statistics import stdev

import pytest

import pipeline
from tests.support.helpers import TINY_OVERRIDES, raises_pipeline_error, train_tiny


@pytest.mark.slow
@pytest.mark.report
def test_ablation_writes_four_runs_and_a_comparison(project_directory):
    assert pipeline.study("ablation").index.tolist() == ["plain", "augmented", "dropout", "both"]
    assert len(list(project_directory.glob("working/runs/ablation-*/report.html"))) == 4
    assert "The best variant on validation" in Path("working/studies/ablation/comparison.html").read_text("utf-8")


def test_custom_study_with_repeats_reuses_runs(project_directory, capsys):
    Path("s.toml").write_text("[variants.low-lr]\nlearning_rate = 1e-7\n[variants.default]\n")
    first = train_tiny(num_epochs=4)
    table = pipeline.study("s.toml", repeats=2, **TINY_OVERRIDES | {"num_epochs": 4})
    output = capsys.readouterr().out
    assert output.count("reused") == 1
    assert "best variant on validation is default" in output
    assert table["spread"]["default"] == pytest.approx(
        stdev([first.accuracy, train_tiny(num_epochs=4, seed=43).accuracy])
    )
    Path("s.toml").write_text("[variants.a]\n[variants.b]\nsplit_seed = 4\n")
    with raises_pipeline_error("different split"):
        pipeline.study("s.toml")


def test_study_rejects_settings_that_it_cannot_apply_to_a_variant(trained_run):
    Path("s.toml").write_text("repeats = 2\n[variants.a]\n[variants.b]\n")
    with raises_pipeline_error("sets repeats"):
        pipeline.study("s.toml")
    Path("s.toml").write_text(f"split_seed = 9\n[variants.a]\n[variants.b]\nstart_from = '{trained_run.name}'\n")
    with raises_pipeline_error("trained on some of the study's validation images"):
        pipeline.study("s.toml", **TINY_OVERRIDES)
