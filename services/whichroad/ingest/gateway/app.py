"""The gateway's routes, put together."""

from typing import TYPE_CHECKING

from fastapi import APIRouter, FastAPI, HTTPException, Request
from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Scope

from whichroad.ingest.gateway.bodies import Bodies
from whichroad.ingest.gateway.intake import try_later
from whichroad.ingest.gateway.osrm import Osrm
from whichroad.ingest.gateway.shortcut import Shortcut
from whichroad.ingest.gateway.tally import Tally, count_refusal
from whichroad.ingest.gateway.uploads import Uploads
from whichroad.messages.observations import check_vehicle
from whichroad.messages.times import iso_second
from whichroad.web import pairing
from whichroad.web.schemas import Answer, problem
from whichroad.web.server import OPERATOR_ONLY, Healthy, create_app
from whichroad.web.tokens import Tokens

if TYPE_CHECKING:
    from whichroad.stages.reconciler import Reconciler


def create_gateway(
    tokens: Tokens,
    uploads: Uploads,
    reconciler: "Reconciler | None",
    tally: Tally,
    public: pairing.Gateway,
) -> FastAPI:
    """`reconciler` is for the OSRM endpoint's use alone. Without one, that endpoint says what it lacks."""
    app = create_app(tokens)
    app.state.bodies, app.state.tally = Bodies(), tally
    app.include_router(upload_routes := uploads.routes())
    app.state.front = Shortcut(app, upload_routes.routes)
    app.include_router(Osrm(reconciler).routes())
    app.include_router(pairing.routes(tokens, public))
    app.include_router(_revoking(tokens))
    app.router.add_api_route(
        "/{path:path}",
        _refuse_stray_fix,
        methods=["GET", "POST"],
        include_in_schema=False,
        route_class_override=_StrayFix,
    )

    @app.get("/readyz", tags=["operations"], responses={503: problem("It cannot")})
    async def ready() -> Healthy:
        """Whether data can be stored."""
        if uploads.intake.problem:
            raise try_later(503, uploads.intake.problem)
        return Healthy(status="ok")

    return app


class _StrayFix(APIRoute):
    """Fits what a phone sends to any address that is not its route."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        if scope["type"] == "http" and (
            b"&lat=" in b"&" + scope["query_string"] or (scope["method"] == "POST" and scope["path"] == "/")
        ):
            return super().matches(scope)
        return Match.NONE, {}


async def _refuse_stray_fix(request: Request) -> None:
    """The page would answer 200, and the phone would then drop its fix."""
    count_refusal(request, "wrong_address")
    raise HTTPException(404, "positions go to /osmand/TOKEN; add the vehicle on the page to get its address")


class Revoked(Answer):
    name: str
    revoked_up_to: str


def _revoking(tokens: Tokens) -> APIRouter:
    router = APIRouter(tags=["operations"], dependencies=[OPERATOR_ONLY])

    @router.delete("/api/tokens")
    def revoke_tokens(name: str) -> Revoked:
        """Void every token issued so far under `name`, on every gateway."""
        name = check_vehicle(name)
        try:
            return Revoked(name=name, revoked_up_to=iso_second(tokens.revocations.revoke(name)))
        except OSError as error:  # of the disk, or of Kafka
            raise try_later(503, f"the revocation is not stored ({error})") from error

    return router
