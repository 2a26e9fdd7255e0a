"""Following one of the small topics beside the flow, through any outage."""

import asyncio
import logging
from collections.abc import Callable
from threading import Event

from whichroad.errors import Unavailable
from whichroad.messages.topics import Topic
from whichroad.runtime.kafka import clients, workarounds
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.loop import LoopThread

_WAIT_MS = 500
_BATCH_RECORDS = 5000

log = logging.getLogger(__name__)

Handle = Callable[[list[bytes]], object]


def follow(cluster: Cluster, topic: Topic, handle: Handle, stop: Event, *, shared: bool) -> None:
    """Hands over each value at least once, until `stop` is set. `handle` may raise Unavailable.

    Followers that are `shared` divide the records, and resume where they left off. Others each read all.
    """
    loop = LoopThread()
    try:
        following = loop.submit(_keep_following(cluster, topic, handle, shared))
        while not stop.wait(0.2):
            if following.done():
                following.result()
    finally:
        loop.close()


async def _keep_following(cluster: Cluster, topic: Topic, handle: Handle, shared: bool) -> None:
    name = cluster.name_of(topic)
    while True:
        try:
            async with clients.consumer(
                cluster, group_id=name if shared else None, fetch_max_wait_ms=_WAIT_MS
            ) as consumer:
                consumer.subscribe([name])
                while True:
                    workarounds.check_fetching(consumer)
                    if found := await consumer.getmany(timeout_ms=_WAIT_MS, max_records=_BATCH_RECORDS):
                        await asyncio.to_thread(
                            handle, [it.value or b"" for its in found.values() for it in its]
                        )
                        if shared:
                            await consumer.commit()
        except (*clients.FAILURES, Unavailable) as error:
            log.warning("Following %s again: %s", name, clients.describe(error))
            await asyncio.sleep(clients.RETRY_S)
