import cv2
import numpy as np
import pytest

from tests.support.fleet import PHOTOS, read_csv
from tests.support.site import Site, epoch_s, rmc
from whichroad.simulation.drives import Conditions
from whichroad.simulation.files import write_files


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """A folder with map.osm and track.csv."""
    write_files(folder := tmp_path_factory.mktemp("world"), 12, 5, Conditions())
    return folder


@pytest.fixture(scope="module")
def site(world, tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site"), world / "map.osm", "--quiet", 1) as running:
        yield running


@pytest.fixture(scope="session")
def drive(world, tmp_path_factory):
    """A folder with gps.nmea and video.avi, and the fixes."""
    folder = tmp_path_factory.mktemp("drive")
    rows = [row for row in read_csv(world / "track.csv") if row["vehicle"] == "van-01" and row["lat"]][:25]
    fixes = [(epoch_s(row), float(row["lat"]), float(row["lon"])) for row in rows]
    (folder / "gps.nmea").write_text("".join(f"{rmc(*fix)}\r\n" for fix in fixes))
    video = cv2.VideoWriter(str(folder / "video.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 0.2, (640, 480))
    for k in range(2 * len(fixes)):
        video.write(np.roll(cv2.resize(cv2.imread(str(PHOTOS[k % 3])), (640, 480)), k, axis=1))
    video.release()
    return folder, fixes
