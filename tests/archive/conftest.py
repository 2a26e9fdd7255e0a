import pytest

from tests.support.answers import with_gps_lost, with_laws
from tests.support.weeks import driving, reporting_while_parked
from whichroad.apps.match import routes_of
from whichroad.apps.stages import camera_stages
from whichroad.messages.routes import Routes
from whichroad.messages.times import DAY_MS, HOUR_MS
from whichroad.models.files import scene_model
from whichroad.roads import open_map
from whichroad.simulation.drives import START_MS


@pytest.fixture(scope="session")
def routes(world):
    """A Thursday to a Monday of a van that reports while it is parked, and of a bus that does not."""
    tracks = [driving("bus", 2, 1), driving("van", 8, 2)]
    tracks[1] = reporting_while_parked(tracks[1][tracks[1].time_ms >= START_MS + 3 * DAY_MS], 2)
    steps = routes_of(tracks, camera_stages(scene_model("default")), open_map(world / "map.osm"))
    routes = with_laws(Routes.concat([step.output for step in steps]))
    return with_gps_lost(routes, START_MS + 3 * DAY_MS + 2 * HOUR_MS, START_MS + 3 * DAY_MS + 6 * HOUR_MS)
