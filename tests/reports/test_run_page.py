import re
import shlex
import shutil
from pathlib import Path

import pytest

import pipeline
from pipeline.reports.text import format_reproduction_command
from tests.support.helpers import edit_table, needs_make, run_make, train_tiny

MARKUP_LABELS = {"ring": "<script>document.title='ran'</script>", "dots": "$\\frac{$", "bars": "=1+1"}


@pytest.mark.slow
@pytest.mark.report
def test_report_shows_data_then_run_then_predictions(project_directory):
    assert "Augmentation" in pipeline.report().read_text("utf-8")
    run = train_tiny()
    page = (run.folder / "report.html").read_text("utf-8")
    for text in (
        f"{run.accuracy:.2%}",
        "95% interval",
        "least accurate classes",
        "(best)",
        "precision",
        "SmallInputConv2d",
    ):
        assert text in page
    assert "Test images" not in page
    pipeline.predict(solution="solution.csv")
    page = (run.folder / "report.html").read_text("utf-8")
    assert f"test accuracy is {pipeline.score(solution='solution.csv'):.2%}" in page
    figures = {path.stem for path in run.folder.glob("figures/*.png")}
    assert figures >= {
        "curves",
        "confusion",
        "calibration",
        "mistakes",
        "grad-cam",
        "samples",
        "augmentation",
        "test-shares",
    }
    assert page.count("data:image/png") == len(figures)
    shutil.rmtree("input")
    assert "Confusion matrix" in pipeline.report(run).read_text("utf-8")


@pytest.mark.slow
def test_folds_and_blends_have_reports(trained_run):
    folds = train_tiny(folds=2)
    assert "means of the folds" in pipeline.report(folds).read_text("utf-8")
    assert "It averages" in pipeline.report(pipeline.blend([trained_run, folds])).read_text("utf-8")


@pytest.mark.slow
@needs_make
def test_reproduction_command_reuses_the_run(project_directory):
    run = train_tiny(seed=7, augmentation={"cutout": 4})
    pipeline.report()
    assert f"Run {run.name} has these settings" in run_make(*shlex.split(format_reproduction_command(run))[1:]).stdout


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_pages_load_offline_and_escape_names(project_directory):
    from playwright.sync_api import sync_playwright

    edit_table("input/trainLabels.csv", lambda table: table.replace(MARKUP_LABELS))
    run, other = train_tiny(name="=SUM(1)"), train_tiny(seed=1, name="$x^$")
    other.folder.rename(other.folder.with_name("<img src=x>$x^$"))
    pipeline.compare()
    pages = {
        pipeline.report(run): MARKUP_LABELS.values(),
        Path("working/comparison/comparison.html"): ["<img src=x>$x^$"],
    }
    assert re.search(r"^'=SUM", Path("working/comparison/comparison.csv").read_text(), re.MULTILINE)
    with sync_playwright() as playwright:
        offline_flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline_flags)
        tab, requests = browser.new_context(offline=True).new_page(), []
        tab.on("request", lambda request: requests.append(request.url))
        for path, names in pages.items():
            tab.goto(path.resolve().as_uri())
            assert all(name in tab.inner_text("body") for name in names)
            assert tab.evaluate("document.scripts.length") == 0
            assert tab.evaluate("document.images.length && [...document.images].every(image => image.naturalWidth)")
        assert [url for url in requests if not url.startswith("data:")] == [p.resolve().as_uri() for p in pages]
