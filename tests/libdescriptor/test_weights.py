import pytest

from libdescriptor.errors import UnavailableError
from libdescriptor.weights import read_weights
from tests.support.fleet import PHOTOS
from whichroad.api import describe


@pytest.mark.parametrize(("content", "cause"), [(None, "cannot read"), (b"other weights", "checksum")])
def test_a_folder_without_the_right_weights_is_refused(tmp_path, monkeypatch, content, cause):
    monkeypatch.setenv("WHICHROAD_WEIGHTS", str(tmp_path))
    if content:
        (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(UnavailableError, match=cause):
        read_weights("some/network", "0" * 64)


@pytest.mark.slow  # it downloads
def test_the_network_gives_each_photo_its_own_48_bytes():
    codes = describe(PHOTOS, "default-mobilenet").codes
    assert codes.shape == (len(PHOTOS), 48) and len(set(map(bytes, codes))) == len(PHOTOS)
