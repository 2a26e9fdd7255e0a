"""Where the gateway makes observations durable."""

import asyncio
import logging
import sqlite3
from typing import TYPE_CHECKING

from whichroad.ingest.gateway.intake import Receipts, Store, StoreError
from whichroad.messages.observations import Observations
from whichroad.messages.stage import Step
from whichroad.messages.topics import FRAMES, Topic
from whichroad.runtime.log import Log

if TYPE_CHECKING:
    from whichroad.runtime.kafka.publisher import Publisher

OWNER = "gateway"  # of the receipts in the log
MAX_BACKLOG_BYTES = 256 * 2**20

log = logging.getLogger(__name__)


def log_store(store: Log) -> Store:
    async def write(rows: Observations, receipts: Receipts) -> None:
        if store.waiting_bytes > MAX_BACKLOG_BYTES:
            raise StoreError("the stages are far behind")
        try:
            await asyncio.to_thread(store.write, OWNER, FRAMES, Step(rows, receipts))
        except sqlite3.Error as error:
            raise StoreError(f"the server cannot write to its disk ({error})") from error

    return write


def kafka_store(publisher: "Publisher", topic: Topic) -> Store:
    """It keeps no receipts. The reconciler knows the fixes of a repeated request as duplicates."""

    async def write(rows: Observations, _: Receipts) -> None:
        try:
            await asyncio.wrap_future(publisher.submit(rows, topic))
        except ConnectionError as error:
            log.warning("%s", error)
            raise StoreError("Kafka does not answer") from error  # its address is not for senders

    return write
