import pytest

from tests.support.fleet import run
from whichroad.errors import InputError
from whichroad.messages.routes import VehicleClass
from whichroad.results.fleet import read_fleet


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("vehicle,class\n007,truck\n=Büs 1,bus\n", "utf-8"),
        (
            "sep=;\r\nClass;Driver;Vehicle\r\n Truck ;a,b;007\r\n\r\nBUS;;'=Büs 1\r\n;;spare\r\n;;\r\n",
            "utf-8-sig",
        ),
        ('"vehicle"\t"class"\n"007"\ttruck\n007\ttruck\n=Büs 1 \tbus', "utf-16"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, text, encoding):
    (tmp_path / "fleet.csv").write_bytes(text.encode(encoding))
    assert read_fleet(tmp_path / "fleet.csv") == {"007": VehicleClass.TRUCK, "=Büs 1": VehicleClass.BUS}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header"),
        (b"van,truck\n", "no header"),
        (b"vehicle,class\na,car\nb,lorry\n", "line 3: 'lorry' is no class"),
        (b"vehicle,class\na,car\na,bus\n", "line 3: 'a' was a car"),
        (b"vehicle,class\n,bus\n", "line 2: a vehicle needs a name"),
        (b"vehicle,class\na;bus\n", "line 2: the row ends before its class"),
        (b"vehicle,class\nB\xfcs,bus\n", "line 2: the name is not in UTF-8"),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, content, cause):
    (tmp_path / "fleet.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"^\S+fleet.csv: {cause}[^\n]*$"):
        read_fleet(tmp_path / "fleet.csv")


def test_the_vehicles_that_the_file_leaves_out_are_named(tmp_path):
    run("simulate", "--out", tmp_path, "--vehicles", 2)
    (tmp_path / "fleet.csv").write_text("vehicle,class\nvan-01,truck\nVAN-02,truck\n")
    files = (tmp_path / "map.osm", tmp_path / "track.csv", "--fleet", tmp_path / "fleet.csv")
    assert (
        "gives no class for 'van-02', so it is car" in run("match", *files, "--out", tmp_path / "out").stderr
    )
