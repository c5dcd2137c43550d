import pipeline
from tests.support.helpers import snapshot_files


def test_clean_removes_only_caches(submission_path, project_directory):
    (project_directory / "working/cache/mine.txt").write_text("not ours")
    initial_files = snapshot_files("input") | snapshot_files("working/runs") | snapshot_files("submissions")
    pipeline.clean()
    assert not list(project_directory.glob("working/cache/*/pixels-*.u8"))
    assert (project_directory / "working/cache/mine.txt").exists()
    assert initial_files == snapshot_files("input") | snapshot_files("working/runs") | snapshot_files("submissions")
