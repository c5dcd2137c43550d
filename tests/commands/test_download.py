import pipeline


def test_download_skips_existing_files(project_directory, capsys):
    pipeline.download()
    assert capsys.readouterr().out.endswith("download again.\n")
