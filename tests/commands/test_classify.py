import io
import re
from pathlib import Path

import pytest
from PIL import Image

import pipeline
from pipeline.cli.app import main
from tests.support.helpers import raises_pipeline_error, read_7z


def test_classify_resizes_and_applies_exif_orientation(trained_run, project_directory):
    image = Image.open(io.BytesIO(read_7z("input/test.7z")["test/1.png"]))
    (project_directory / "mine/more").mkdir(parents=True)
    exif = Image.Exif()
    exif[0x0112] = 6
    image.save("mine/a.png")
    image.rotate(90).save("mine/b.png", exif=exif)
    image.resize((1200, 900)).save("mine/more/c.JPG")
    table = pipeline.classify("mine")
    assert table.shape == (3, 10)
    assert table.iloc[0].tolist() == table.iloc[1].tolist() == pipeline.probabilities().loc[1].tolist()
    with raises_pipeline_error("no decodable image"):
        pipeline.classify("input")


def test_classify_names_skipped_files_and_fails_for_corrupt_ones(trained_run, capsys):
    Path("mine").mkdir()
    image = Image.effect_noise((160, 120), 50)
    for name in ("a.jfif", "no-extension", "truncated.jpg"):
        image.save(f"mine/{name}", "JPEG")
    Path("mine/truncated.jpg").write_bytes(Path("mine/a.jfif").read_bytes()[:-150])
    Path("mine/notes.txt").write_text("text")
    assert [Path(name).name for name in pipeline.classify("mine").index] == ["a.jfif", "no-extension"]
    assert re.search("Skipped.*notes.txt.*Skipped.*truncated.jpg", capsys.readouterr().out, re.DOTALL)
    with pytest.raises(SystemExit, match=r"truncated\.jpg"):
        main(["classify", "--images", "mine"])
