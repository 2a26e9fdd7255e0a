from tests.support.site import TOKEN, bearer, start_http
from whichroad.web.tokens import Role, Tokens

NAMES = ("by-command", "by-api", "by-folder", "before-the-upgrade", "trusted")


def refused(gateway, tokens):
    answers = {name: gateway.api.get("/osmand", headers=bearer(token)) for name, token in tokens.items()}
    return [name for name, answer in answers.items() if answer.status_code == 401]


def test_a_revocation_holds_on_every_gateway_and_outlives_them_all(services):
    folder = services.folder / "gateway-0"
    folder.mkdir()
    tokens = {name: Tokens.open(folder, TOKEN).issue(Role.VEHICLE, name) for name in NAMES}
    Tokens.open(folder, TOKEN).revocations.revoke("before-the-upgrade")
    gateways = [start_http(services, "gateway") for _ in range(2)]
    assert refused(gateways[1], tokens) == ["before-the-upgrade"]

    services.run("token", "by-command", "--revoke", "--data", services.folder / "none")
    gateways[1].api.delete("/api/tokens", params={"name": "by-api"}).raise_for_status()
    services.run(
        "token", "by-folder", "--revoke", "--data", folder, WHICHROAD_KAFKA="", WHICHROAD_TOKEN=TOKEN
    )
    for gateway in gateways:
        gateway.wait_for(lambda: refused(gateway, tokens) == list(NAMES[:-1]), "the refusals")  # noqa: B023
    for gateway in gateways:
        gateway.kill()

    new_pod = start_http(services, "gateway")
    assert refused(new_pod, tokens) == list(NAMES[:-1])
    assert not refused(new_pod, {name: new_pod.api.token_of(name) for name in NAMES})


def test_a_mistyped_prefix_does_not_pass_for_a_revocation(services):
    done = services.run("token", "van", "--revoke", "--data", services.folder / "none", check=False)
    assert (done.returncode, "--topic-prefix" in done.stderr) == (1, True)
