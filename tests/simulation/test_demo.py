import re

from tests.support.fleet import read_csv, run


def test_the_demo_shows_a_toll_and_a_false_alert_that_the_camera_gets_right(tmp_path):
    told = run("demo", "--out", tmp_path).stdout
    [(wrong, toll)] = re.findall(r"GPS alone (misses|charges) (van-\d+).* The camera gets it right", told)
    [(driver, limit)] = re.findall(
        r"GPS alone has (\S+) over a limit of (\d+) .* The camera gets it right", told
    )
    events = [(row["vehicle"], row["kind"], row["limit_kmh"]) for row in read_csv(tmp_path / "events.csv")]
    assert ((toll, "toll_point", "") in events) == (wrong == "misses")
    assert (driver, "speeding", limit) not in events
