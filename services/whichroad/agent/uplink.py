"""Delivers the spool to the gateway, oldest batch first. Nothing leaves it unacknowledged."""

import logging
import random
import sqlite3
from contextlib import suppress
from dataclasses import replace
from threading import Event

import httpx
import msgspec

from libdescriptor import framing
from whichroad.agent.spool import Spool
from whichroad.errors import InputError

TIMEOUT = httpx.Timeout(30, connect=10)  # longer than a gateway waits for Kafka
FIRST_PAUSE_S = 0.5
LONGEST_PAUSE_S = 30.0
_PASSING = (408, 425, 429)

log = logging.getLogger(__name__)


class Receipt(msgspec.Struct):
    """A captive portal answers 200 too, but not with this."""

    stored: int
    unusable: dict[str, int]
    repeated: bool = False
    sequence: int | None = None


class _Refusal(msgspec.Struct):
    detail: str


class UndeliveredError(Exception):
    def __init__(self, cause: str, *, lasting: bool = False, retry_after_s: float = 0) -> None:
        super().__init__(cause)
        self.lasting = lasting  # it takes a change of settings, not patience
        self.retry_after_s = retry_after_s


def client_of(server: str, token: str, option: str = "--gateway") -> httpx.Client:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise InputError("WHICHROAD_TOKEN: give a token; `whichroad token NAME` makes a vehicle's")
    try:
        url = httpx.URL(server)
    except httpx.InvalidURL as error:
        raise InputError(f"{option}: {error}") from error
    if url.scheme not in ("http", "https") or not url.host or url.query or url.userinfo:
        raise InputError(f"{option}: give the server's address alone, such as https://fleet.example.com")
    return httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=TIMEOUT)


class Uplink:
    def __init__(self, gateway: str, token: str, vehicle: str = "") -> None:
        self.stored = 0  # observations
        self._vehicle = vehicle
        self._client = client_of(gateway, token)

    def keep_delivering(self, spool: Spool, stop: Event, every_s: float, *, patient: bool) -> None:
        """Until `stop` is set, and then once more. Unless `patient`, a lasting refusal is an error."""
        trouble, pause_s = "", FIRST_PAUSE_S
        while not stop.is_set():
            try:
                for _ in range(spool.waiting()):
                    if not stop.is_set():
                        self._deliver_oldest(spool)
                    if trouble:
                        log.info("The gateway is taking data again; %d batches are waiting", spool.waiting())
                    trouble, pause_s = "", FIRST_PAUSE_S
                stop.wait(every_s)
            except UndeliveredError as error:
                if error.lasting and not patient:
                    raise InputError(
                        f"{self._client.base_url}: {error}; the data stays in the spool"
                    ) from error
                if str(error) != trouble:
                    log.warning("Cannot deliver to %s (%s); spooling", self._client.base_url, error)
                # Spread, so that a fleet does not come back all at once.
                stop.wait(
                    max(pause_s, min(error.retry_after_s, 10 * LONGEST_PAUSE_S)) * random.uniform(1, 1.5)
                )
                trouble, pause_s = str(error), min(2 * pause_s, LONGEST_PAUSE_S)
        if not trouble:
            with suppress(UndeliveredError):
                self._deliver_oldest(spool)

    def post(self, path: str, body: bytes, sequence: int | None = None) -> Receipt:
        """Raises UndeliveredError."""
        try:
            answer = self._client.post(path, content=body, headers={"Content-Type": framing.MEDIA_TYPE})
        except httpx.HTTPError as error:
            raise UndeliveredError(str(error) or type(error).__name__) from error
        if answer.status_code != httpx.codes.OK:
            raise undelivered(answer)
        with suppress(ValueError):
            if (receipt := msgspec.json.decode(answer.content, type=Receipt)).sequence == sequence:
                return receipt
        raise UndeliveredError("the answer is not a gateway's")

    def close(self) -> None:
        self._client.close()

    def _deliver_oldest(self, spool: Spool) -> None:
        try:
            if oldest := spool.oldest():
                sequence, batch = oldest
                self._send(replace(batch, vehicle=self._vehicle, sequence=sequence))
                spool.remove(sequence)
        except sqlite3.Error as error:
            raise UndeliveredError(f"the spool: {error}") from error

    def _send(self, batch: framing.Batch) -> None:
        receipt = self.post("v1/batches", framing.pack(batch), batch.sequence)
        self.stored += receipt.stored
        if receipt.unusable:
            log.warning("The gateway could not use some observations: %s", receipt.unusable)


def undelivered(answer: httpx.Response) -> UndeliveredError:
    try:
        detail = msgspec.json.decode(answer.content, type=_Refusal).detail
    except ValueError:
        detail = answer.reason_phrase
    retry_after = answer.headers.get("retry-after", "")
    return UndeliveredError(
        f"{answer.status_code}: {detail}",
        lasting=not answer.is_server_error and answer.status_code not in _PASSING,
        retry_after_s=float(retry_after) if retry_after.isdecimal() else 0,
    )
