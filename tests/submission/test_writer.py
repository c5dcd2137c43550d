from pathlib import Path

import pipeline
from tests.support.helpers import TINY_OVERRIDES, edit_table, read_submission_bytes, train_tiny


def test_unmanaged_files_are_backed_up(trained_run):
    Path("submissions").mkdir()
    contents = {"submission.csv": b"mine", "submission.json": b"{}", f"{trained_run.name}.csv": b"also mine"}
    for name, content in contents.items():
        Path("submissions", name).write_bytes(content)
    pipeline.predict()
    edit_table("submissions/submission.csv", lambda table: table.assign(label="edited"))
    edited = read_submission_bytes()
    pipeline.predict(train_tiny(seed=1))
    backups = {path.read_bytes() for path in Path("submissions").glob("*.backup-*")}
    assert backups == {*contents.values(), edited}


def test_quick_writes_only_a_preview(submission_path):
    expected = read_submission_bytes()
    assert pipeline.quick(**TINY_OVERRIDES, test_sample_fraction=1).name.endswith(".preview.csv")
    assert read_submission_bytes() == expected
