"""Where the gateway makes observations durable, and how fast each place takes a backlog."""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from whichroad.ingest.gateway.intake import Receipts, Store, StoreError, try_later
from whichroad.ingest.gateway.limits import Room
from whichroad.ingest.gateway.rows import Rows, count_images
from whichroad.messages.observations import Observations, View
from whichroad.messages.stage import Step
from whichroad.messages.topics import DESCRIPTORS, FEATURES, FRAMES, Topic
from whichroad.runtime.log import BUSY_RECORDS, Log

if TYPE_CHECKING:
    from whichroad.runtime.kafka.publisher import Publisher

OWNER = "gateway"  # of the receipts in the log
MAX_BACKLOG_BYTES = 256 * 2**20
KAFKA_BACKLOG_ROWS_PER_S = 5000  # for each vehicle; well within what one partition's stages take
KAFKA_BACKLOG_IMAGES_PER_S = 3
MAX_WAIT_FOR_ROOM_S = 10
_LOOK_EVERY_S = 0.01

log = logging.getLogger(__name__)


def log_store(store: Log) -> Store:
    """Frames are slow, and may wait for weights, so a vehicle that sends none enters after the encoder.

    One that has sent a frame sends everything by the same way, which keeps its records in order.
    """
    sending_frames = store.waiting_vehicles(FRAMES) | store.waiting_vehicles(FEATURES)

    async def write(rows: Observations, receipts: Receipts) -> None:
        if store.waiting_bytes > MAX_BACKLOG_BYTES:
            raise StoreError("the stages are far behind")
        sending_frames.update(rows.vehicle[rows.view == View.FRAME].tolist())
        topic = DESCRIPTORS if sending_frames.isdisjoint(rows.vehicle.tolist()) else FRAMES
        try:
            await asyncio.to_thread(store.write, OWNER, topic, Step(rows, receipts))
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


def log_room(store: Log) -> Room:
    """So that live data never queues behind much."""
    turn = asyncio.Lock()

    @asynccontextmanager
    async def room_for_fixes() -> AsyncIterator[None]:
        """One piece at a time, and only while little is waiting."""
        async with turn:
            while store.waiting_records[DESCRIPTORS.name] >= BUSY_RECORDS:
                await asyncio.sleep(_LOOK_EVERY_S)
            yield

    @asynccontextmanager
    async def room_for_an_image() -> AsyncIterator[None]:
        """Once those before it are described, however long the model takes."""
        ahead = store.taken_records[FRAMES.name] + store.waiting_records[FRAMES.name]
        while store.taken_records[FRAMES.name] < ahead and store.waiting_records[FRAMES.name]:
            await asyncio.sleep(_LOOK_EVERY_S)
        yield

    @asynccontextmanager
    async def room(rows: Rows) -> AsyncIterator[None]:
        its_room = room_for_an_image if count_images(rows) else room_for_fixes
        try:
            async with asyncio.timeout(MAX_WAIT_FOR_ROOM_S) as patience, its_room():
                patience.reschedule(None)
                yield
        except TimeoutError:
            raise try_later(429, "the server is busy with other backlogs") from None

    return room


@asynccontextmanager
async def kafka_room(rows: Rows) -> AsyncIterator[None]:
    """A gateway cannot see how far behind the stages are, so it keeps a steady pace."""
    clock = asyncio.get_running_loop().time
    due_s = clock() + len(rows) / KAFKA_BACKLOG_ROWS_PER_S + count_images(rows) / KAFKA_BACKLOG_IMAGES_PER_S
    yield
    await asyncio.sleep(due_s - clock())
