import stat

import pytest

from whichroad.errors import InputError
from whichroad.web.tokens import TOKEN_FILE, Holder, Role, Tokens


def test_the_operators_token_is_made_once_and_kept_private(tmp_path):
    first, second = Tokens.open(tmp_path / "data"), Tokens.open(tmp_path / "data")
    assert first.operator == second.operator != Tokens.open(tmp_path / "other").operator
    assert stat.S_IMODE((tmp_path / "data" / TOKEN_FILE).stat().st_mode) == 0o600
    assert first.holder(first.operator) == Holder(Role.OPERATOR)


def test_a_given_token_leaves_no_file(tmp_path):
    assert Tokens.open(tmp_path, "given\n").operator == "given"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["van-1", "Škoda 7/β", "a.b.c", "<b>&'\""])
def test_replicas_with_one_secret_agree_on_a_token(tmp_path, name):
    token = Tokens.open(tmp_path / "a", "secret").issue(Role.VEHICLE, name)
    assert Tokens.open(tmp_path / "b", "secret").holder(token) == Holder(Role.VEHICLE, name)
    assert Tokens.open(tmp_path / "b", "another").holder(token) is None


def test_a_token_with_any_character_changed_is_refused(tmp_path):
    tokens = Tokens.open(tmp_path, "secret")
    token = tokens.issue(Role.VEHICLE, "van-1")
    changed = [token[:k] + ("f" if token[k] != "f" else "0") + token[k + 1 :] for k in range(len(token))]
    assert not any(map(tokens.holder, [*changed, "", ".", "é", token[:-1]]))


def test_revoking_voids_earlier_tokens_of_that_name_alone(tmp_path):
    tokens = Tokens.open(tmp_path, "secret")
    lost, other = tokens.issue(Role.VEHICLE, "van-1"), tokens.issue(Role.VEHICLE, "van-2")
    tokens.revocations.revoke("van-1")
    new = tokens.issue(Role.VEHICLE, "van-1")
    restarted = Tokens.open(tmp_path, "secret")
    assert [bool(restarted.holder(token)) for token in (lost, other, new)] == [False, True, True]


def test_a_token_of_release_1_is_revoked_under_either_spelling(tmp_path):
    tokens = Tokens.open(tmp_path, "secret")
    old = tokens.issue(Role.VEHICLE, "Rene\u0301")
    tokens.revocations.revoke("Ren\u00e9")
    assert tokens.holder(old) is None


def test_an_empty_token_file_never_opens_the_door(tmp_path):
    (tmp_path / TOKEN_FILE).write_text("\n")
    with pytest.raises(InputError, match="empty"):
        Tokens.open(tmp_path)
