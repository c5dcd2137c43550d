"""The time of every command, through each interface."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

import pipeline
from benchmarks.inputs import write_noise_as_cifar
from benchmarks.project import Project
from benchmarks.results import Rows
from tests.support.fake_kaggle_server import serve_fake_kaggle


def measure_commands(
    directory: Path, input_dir: Path, solution_path: Path, interfaces: list[str], **settings: object
) -> Rows:
    """`settings` keep training short, so that the overhead of each command is measurable."""
    rows: dict[str, dict[str, str]] = {}
    for interface in interfaces:
        project = Project(directory / interface, input_dir, interface, **settings)
        for name, seconds in _iter_command_times(project, solution_path):
            print(interface, name, f"{seconds:.1f} s", flush=True)
            rows.setdefault(name, {"command": f"`{name}`"})[interface] = f"{seconds:.1f} s"
    return list(rows.values())


def _iter_command_times(project: Project, solution_path: Path) -> Iterator[tuple[str, float]]:
    run_directory = project.directory / "runs/a"

    def time_command(name: str, environment: dict[str, str] | None = None, /, **settings: object) -> tuple[str, float]:
        return name, project.run_command(name, environment, **settings).seconds

    yield time_command("extract")
    yield time_command("train", name="a")
    shutil.copytree(run_directory, run_directory.with_name("b"))
    for name in ("predict", "check", "report", "export"):
        yield time_command(name, run="a")
    yield time_command("score", run="a", solution=solution_path)
    yield time_command("classify", run="a", images=run_directory / "figures")
    yield time_command("blend", runs="a,b")
    yield time_command("compare")
    yield time_command("refit", run="a")
    yield time_command("tune", trials=2)
    _create_interrupted_run(project)
    yield time_command("finalize", run="interrupted")
    with serve_fake_kaggle(path for path in project.input_dir.iterdir() if path.name != solution_path.name) as server:
        environment = server.get_environment(project.directory.resolve())
        yield time_command("download", environment, input_dir=project.directory / "downloaded")
        yield time_command("submit", environment, run="a")
    yield time_command(
        "practice", write_noise_as_cifar(project.directory / "cifar", 300), cifar_dir=project.directory / "cifar"
    )
    yield time_command("recipes")
    yield time_command("clean")


def _create_interrupted_run(project: Project) -> None:
    def interrupt(_row: dict[str, float]) -> None:
        raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt):
        pipeline.train(**project.settings | {"name": "interrupted", "seed": 1}, on_epoch_end=interrupt)
