"""The dead letters of `serve` over HTTP. On Kafka, `whichroad dead-letters` reads the topic instead."""

import sqlite3

import msgspec
from fastapi import APIRouter, HTTPException, Response

from whichroad.messages.dead_letters import Pile, piles_of
from whichroad.runtime.log import Log
from whichroad.web.responses import PRIVATE
from whichroad.web.schemas import array_of, as_json, object_of, schema_of
from whichroad.web.server import OPERATOR_ONLY


def routes(log: Log) -> APIRouter:
    router = APIRouter(
        prefix="/api/dead-letters",
        tags=["operations"],
        dependencies=[OPERATOR_ONLY],
        responses={200: as_json(object_of({"items": array_of(schema_of(Pile))}), "The counts")},
    )

    def answer(reason: str | None, resend: bool) -> Response:
        try:
            piles = piles_of(log.dead_letters(reason, resend=resend))
        except sqlite3.Error as error:
            raise HTTPException(503, f"the server cannot use its disk ({error})") from error
        return Response(msgspec.json.encode({"items": piles}), 200, PRIVATE, "application/json")

    @router.get("")
    def dead_letters(reason: str | None = None) -> Response:
        """What the stages could not use, counted by service and reason."""
        return answer(reason, resend=False)

    @router.post("/resend")
    def resend(reason: str | None = None) -> Response:
        """Give the dead letters to their stage again, and count them. One that still fails is a new one."""
        return answer(reason, resend=True)

    return router
