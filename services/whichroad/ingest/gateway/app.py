"""The gateway's routes, put together."""

from typing import TYPE_CHECKING, Literal

from fastapi import APIRouter, FastAPI

from whichroad.ingest.gateway.bodies import Bodies
from whichroad.ingest.gateway.intake import Intake, try_later
from whichroad.ingest.gateway.limits import Admission, Room
from whichroad.ingest.gateway.osrm import Osrm
from whichroad.ingest.gateway.tally import Tally
from whichroad.ingest.gateway.uploads import Uploads
from whichroad.messages.observations import check_vehicle
from whichroad.messages.times import iso_second
from whichroad.web.server import OPERATOR_ONLY, create_app
from whichroad.web.tokens import Role, Tokens

if TYPE_CHECKING:
    from whichroad.stages.reconciler import Reconciler


def create_gateway(
    tokens: Tokens,
    intake: Intake,
    frame_intake: Intake,
    reconciler: "Reconciler | None",
    room: Room,
    tally: Tally,
) -> FastAPI:
    """`reconciler` is for the OSRM endpoint's use alone. Without one, that endpoint says what it lacks."""
    app = create_app(tokens)
    app.state.bodies, app.state.tally = Bodies(), tally
    app.include_router(Uploads(intake, frame_intake, Admission(room)).routes())
    app.include_router(Osrm(reconciler).routes())
    app.include_router(_token_routes(tokens))

    @app.get("/readyz", tags=["operations"], summary="Data can be stored")
    async def ready() -> dict[str, str]:
        if intake.problem:
            raise try_later(503, intake.problem)
        return {"status": "ok"}

    return app


def _token_routes(tokens: Tokens) -> APIRouter:
    router = APIRouter(tags=["operations"], dependencies=[OPERATOR_ONLY])

    @router.post("/api/tokens")
    async def issue_token(
        name: str, role: Literal["vehicle", "fleet", "match"] = "vehicle"
    ) -> dict[str, str]:
        """A token that writes the vehicle `name`, writes any vehicle, or only calls the OSRM endpoint."""
        name = check_vehicle(name)
        token = tokens.issue(Role(role), name)
        return {"name": name, "role": role, "token": token}

    @router.delete("/api/tokens")
    def revoke_tokens(name: str) -> dict[str, str]:
        """Void every token issued so far under `name`, on every gateway."""
        name = check_vehicle(name)
        try:
            return {"name": name, "revoked_up_to": iso_second(tokens.revocations.revoke(name))}
        except OSError as error:  # of the disk, or of Kafka
            raise try_later(503, f"the revocation is not stored ({error})") from error

    return router
