import pytest

from libdescriptor.errors import UnavailableError
from libdescriptor.weights import find_weights


@pytest.mark.parametrize(("content", "cause"), [(None, "cannot read"), (b"other weights", "checksum")])
def test_a_folder_without_the_right_weights_is_refused(tmp_path, monkeypatch, content, cause):
    monkeypatch.setenv("WHICHROAD_WEIGHTS", str(tmp_path))
    if content:
        (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(UnavailableError, match=cause):
        find_weights("some/network", "0" * 64)
