from zoneinfo import ZoneInfo

import pytest

from whichroad.errors import InputError
from whichroad.ingest.footage.clocks import given_start_ms
from whichroad.messages.times import DAY_MS, ROLLOVER_MS, is_rolled_over, parse_time

SEVEN_UTC_MS = 1_772_434_800_000  # on 2026-03-02


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-02T07:00:00Z", "2026-03-02 07:00:00 UTC", "1772434800", "1772434800.0", "1772434800000"),
        *("2026-03-02T08:00:00+01:00", "2026-03-02 08:00:00 +01:00", "2026-03-02 08:00:00+01"),
        *("2026-03-02T08:00:00+0100", "2026-03-02T08:00:00 01:00", "2026-03-02 16:00", "20260302T160000"),
    ],
)
def test_every_spelling_is_one_time_for_every_caller(text):
    tokyo = ZoneInfo("Asia/Tokyo")
    assert parse_time(text, "--from", tokyo) == given_start_ms(text, tokyo) == SEVEN_UTC_MS


@pytest.mark.parametrize("text", ["2026:03:02 08:00:00 +01:00", "2026_0302_070000", "20260302070000"])
def test_a_start_may_be_written_as_a_camera_does(text):
    assert given_start_ms(text, None) == SEVEN_UTC_MS


@pytest.mark.parametrize("text", ["", "noon", "-5", "nan", "1e999", "1.2.3", "2026-03-02 08:00:00 CET"])
def test_what_is_no_time_is_refused_by_name(text):
    with pytest.raises(InputError, match=r"--start: .* is no time"):
        given_start_ms(text, None)


def test_a_time_has_rolled_over_only_if_it_would_carry_on_from_the_latest():
    early_ms = SEVEN_UTC_MS - ROLLOVER_MS
    assert is_rolled_over(early_ms + 1000, SEVEN_UTC_MS)
    assert not is_rolled_over(early_ms + 2 * DAY_MS, SEVEN_UTC_MS)
    assert not is_rolled_over(SEVEN_UTC_MS, SEVEN_UTC_MS)
