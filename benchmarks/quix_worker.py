"""Runs in the peers' Python: quix_worker.py BROKER SOURCE SINK RECORDS. Prints records per CPU-second."""

import sys
import tempfile
import time

import msgpack
from quixstreams import Application

broker, source, sink, records = *sys.argv[1:4], int(sys.argv[4])
stamps = []


def recode(value):
    if not stamps:
        stamps.append(time.process_time())
    return msgpack.packb(msgpack.unpackb(value))


with tempfile.TemporaryDirectory() as folder:
    app = Application(
        broker,
        consumer_group=f"quix-{source}",
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        state_dir=folder,
        loglevel="ERROR",
    )
    stream = app.dataframe(app.topic(source, value_deserializer="bytes"))
    stream.apply(recode).to_topic(app.topic(sink, value_serializer="bytes"))
    app.run(count=records, collect=False)
print(records / (time.process_time() - stamps[0]))
