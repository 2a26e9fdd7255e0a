"""`whichroad` commands and services as real processes, set up through their environment."""

import os
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import Process, free_port

WHICHROAD = [sys.executable, "-m", "whichroad"]

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Service(Process):
    def __init__(self, command, log, environment):
        self.metrics_port = free_port()
        super().__init__(command, log, environment | {"WHICHROAD_METRICS_PORT": str(self.metrics_port)})

    def get(self, path):
        """The status and text of a page on the metrics port. The status is 0 while nothing listens."""
        try:
            with _direct.open(f"http://127.0.0.1:{self.metrics_port}{path}", timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def wait_ready(self):
        self.wait_for(lambda: self.get("/readyz")[0] == 200, "readiness")
        return self

    def metric(self, name, **labels) -> float:
        """The sum of the series that have these labels."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


class Services:
    """One installation: all that it starts shares `environment`, and is killed at the end."""

    def __init__(self, folder: Path, cluster, redis_url=None):
        self.folder, self.cluster, self.started = folder, cluster, []
        settings = {
            "WHICHROAD_KAFKA": cluster.bootstrap,
            "WHICHROAD_TOPIC_PREFIX": cluster.prefix,
            "WHICHROAD_KAFKA_PARTITIONS": str(cluster.partitions or ""),
            "WHICHROAD_REDIS": redis_url or "",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        self.environment = os.environ | settings

    def start(self, name, *arguments, command=(*WHICHROAD, "service"), **environment) -> Service:
        """Starts `whichroad service NAME ARGUMENTS` and returns at once; see `Service.wait_ready`."""
        log = self.folder / f"{name}-{len(self.started)}.log"
        self.started.append(Service([*command, name, *arguments], log, self.environment | environment))
        return self.started[-1].start()

    def run(self, *arguments, check=True, **environment) -> subprocess.CompletedProcess:
        """Runs `whichroad ARGUMENTS` to its end."""
        command = [*WHICHROAD, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.environment | environment, capture_output=True, text=True, timeout=600
        )
        assert not (check and done.returncode), done.stderr
        return done

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for service in self.started:
            service.kill()
