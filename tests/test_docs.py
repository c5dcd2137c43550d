import os
import re
import shlex
import shutil
from pathlib import Path

import nbclient
import nbformat
import pytest
from PIL import Image

import pipeline
from pipeline.commands import COMMANDS
from pipeline.config.catalog import build_recipe, load_named_recipes, load_study_variants
from pipeline.config.search_space import load_search_space
from pipeline.config.settings import SETTING_FIELDS, Settings, format_default
from tests.support.helpers import ROOT, write_tiny_config

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(language):
    return [
        code for page in PAGES for code in re.findall(f"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    ]


@pytest.fixture
def tiny_recipes(monkeypatch):
    for name, table in load_named_recipes().items():
        small_models = {"whitened": {"widths": [4, 8], "depth": 1}, "plain": {"stages": [[4], [4]], "hidden": 8}}
        overrides = {"model": table["model"] | small_models.get(table["model"]["kind"], {}), "num_epochs": 1}
        overrides |= {"adapt": False, "sample_fraction": 0.5, "views": {"count": 1}}
        monkeypatch.setitem(load_named_recipes(), name, table | overrides)


def test_settings_table_matches_the_settings():
    """UPDATE_DOCS=1 make test rewrites it."""
    page = ROOT / "docs/settings.md"
    rows = [
        f"| `{name.upper()}` | {format_default(name)} | {field.description} |\n"
        for name, field in SETTING_FIELDS.items()
    ]
    table = "| setting | default | meaning |\n| --- | --- | --- |\n" + "".join(rows)
    expected_text = re.sub(r"\| setting \|.*\n(\|.*\n)*", lambda _: table, page.read_text("utf-8"))
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(expected_text, "utf-8")
    assert page.read_text("utf-8") == expected_text


@pytest.mark.slow
def test_documented_make_commands_run(project_directory, tiny_recipes):
    for name in ("other.csv", "answers.csv"):
        shutil.copy("solution.csv", name)
    Path("my-study.toml").write_text("num_epochs = 1\n[variants.one]\n[variants.other]\nlearning_rate = 0.01")
    Path("my_model.py").write_text("from torch.nn import *\nbuild = lambda n: Sequential(Flatten(), Linear(3072, n))")
    Path("holiday").mkdir()
    Image.new("RGB", (40, 30)).save("holiday/beach.jpg")

    for page in PAGES:
        shutil.rmtree("working/runs", ignore_errors=True)
        blocks = re.findall("```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
        lines = [line for code in blocks for line in code.splitlines() if line.startswith("make ")]
        if lines and page.name != "README.md":  # the other pages assume these runs
            for seed, name in enumerate(["a", "b", "c", "quick", "slow"][: 5 if "RUNS" in "".join(lines) else 1]):
                pipeline.train(name=name, seed=seed)
        for line in lines:
            run_make_line(line)


def run_make_line(line):
    arguments = shlex.split(line, comments=True)[1:]
    targets = [argument for argument in arguments if "=" not in argument]
    settings = {key.lower(): value for key, _, value in (item.partition("=") for item in arguments if "=" in item)}
    assert set(targets) <= {*COMMANDS, "test", "bench"}
    if targets != ["bench"]:
        Settings.from_dict(settings)
    # These commands depend on the network or on wall-clock time, and are tested separately.
    if not re.search("make (test|bench|export$)|download|practice|NPROC|MINUTES", line):
        for target in targets:
            getattr(pipeline, target)(**settings | ({"trials": 2} if target == "tune" else {}))


def test_documented_toml_is_valid(project_directory):
    assert extract_code_blocks("toml")
    for code in extract_code_blocks("toml"):
        Path("example.toml").write_text(code, "utf-8")
        if code.startswith("# A search space"):
            assert load_search_space(Path("example.toml"), build_recipe("deep", {}))
            continue
        tables = load_study_variants("example.toml").values() if "[variants." in code else [{"config": "example.toml"}]
        for settings in map(Settings.resolve, tables):
            build_recipe(settings.recipe, settings.get_recipe_overrides())


@pytest.mark.slow
def test_documented_python_runs(project_directory, tiny_recipes):
    namespace = {}
    for code in extract_code_blocks("python"):
        exec(code, namespace)
    assert Path("submissions/submission.csv").exists()


def test_relative_links_resolve():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["walkthrough", "kaggle"])
def test_notebooks_are_stripped_and_run(project_directory, name):
    notebook = nbformat.read(ROOT / f"notebooks/{name}.ipynb", as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code)
    config = write_tiny_config() if name == "kaggle" else None
    for cell in code:
        cell.source = cell.source.replace("CONFIG = None", f"CONFIG = {config!r}")
    nbclient.execute(notebook, cwd=str(project_directory))
    assert sum("image/png" in output.get("data", {}) for cell in code for output in cell.outputs) >= 2
    assert list(project_directory.rglob("submission.csv"))


def test_result_tables_match_the_results_file():
    from benchmarks.results import render_page

    assert [page.name for page in PAGES if page.read_text("utf-8") != render_page(page)] == []
