import csv
import shutil

import pytest
from PIL import Image
from typer.testing import CliRunner

from tests.support.fleet import PHOTOS, run
from whichroad.cli.app import app
from whichroad.errors import InputError


@pytest.fixture
def footage(drive, tmp_path):
    shutil.copy(drive[0] / "video.avi", tmp_path)  # of 250 s
    shutil.copy(PHOTOS[1], tmp_path / "photo.png")
    return tmp_path


def rows_of(done):
    return list(csv.DictReader(done.stdout.splitlines()))


def test_a_folder_of_video_and_photos_gets_a_row_a_frame_and_a_sheet_that_is_not_read_back(footage):
    for _ in range(2):
        rows = rows_of(run("classify", footage, "--frame-interval", 100, "--sheet", footage / "sheet.jpg"))
        names = [row["image"].removeprefix(f"{footage}/") for row in rows]
        assert names == ["photo.png", "video.avi#t=0", "video.avi#t=100", "video.avi#t=200"]
    with Image.open(footage / "sheet.jpg") as sheet:
        assert sheet.height // 158 == len({row["label"] for row in rows})
        assert len(sheet.crop((8, 30, 200, 138)).getcolors(10**6)) > 100  # the first thumbnail


def test_a_sheet_replaces_no_photo(footage):
    with pytest.raises(InputError, match="so it stays"):
        run("classify", footage, "--sheet", footage / "photo.png")
    assert (footage / "photo.png").read_bytes() == PHOTOS[1].read_bytes()


def test_a_bad_video_is_reported_and_the_rest_are_classified(footage):
    (footage / "video.avi").write_bytes(b"no video")
    done = CliRunner().invoke(app, ["classify", str(footage)])
    assert (done.exit_code, len(rows_of(done))) == (1, 1)
    assert "video.avi: the video is corrupt" in done.stderr
