import pytest

STAGES = ("extractor", "encoder", "classifier", "reconciler")


class Stages(dict):
    """The four services by name, each a real process."""

    def __init__(self, services, road_map, **environment):
        self.services = services
        services.environment |= {"WHICHROAD_MAP": str(road_map), "WHICHROAD_KAFKA_SESSION_S": "3"}
        services.environment |= environment
        super().__init__({name: services.start(name) for name in STAGES})
        for service in self.values():
            service.wait_ready()

    def export(self, *arguments):
        out = self.services.folder / "exported"
        self.services.run("export", "--out", out, *arguments)
        return out


@pytest.fixture
def start_stages(fleet):
    return lambda services, **environment: Stages(services, fleet.map, **environment)


@pytest.fixture
def stages(services, start_stages):
    return start_stages(services)
