"""Bag files that were cut short, read from their start for as long as they make sense.

Their indexes are written last, and without them rosbags does not open a file.
"""

import io
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mcap import records
from mcap.stream_reader import StreamReader
from rosbags.rosbag1 import reader as ros1

_ROS1_MAGIC = b"#ROSBAG V2.0\n"


class Record(NamedTuple):
    topic: str
    kind: str
    time_ns: int
    data: bytes


def from_sqlite(path: Path) -> Iterator[Record]:
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
        # Otherwise SQLite refuses a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        topics = {
            key: about for key, *about in database.execute("SELECT id, name, type FROM topics")
        }
        query = "SELECT topic_id, timestamp, data FROM messages ORDER BY id"
        for key, time_ns, data in database.execute(query):
            yield Record(topics[key][0], topics[key][1], time_ns, data)


def from_mcap(path: Path) -> Iterator[Record]:
    kinds, channels = {0: ""}, {}
    with path.open("rb") as file:
        for record in StreamReader(file, validate_crcs=True).records:
            if isinstance(record, records.Schema):
                kinds[record.id] = record.name
            elif isinstance(record, records.Channel):
                channels[record.id] = record.topic, kinds[record.schema_id]
            elif isinstance(record, records.Message):
                yield Record(*channels[record.channel_id], record.log_time, record.data)


def from_ros1(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        if file.read(len(_ROS1_MAGIC)) != _ROS1_MAGIC:
            raise ValueError("not a ROS 1 bag")
        yield from _ros1_records(file, path.stat().st_size, {})


def _ros1_records(
    file: BinaryIO, size: int, topics: dict[int, tuple[str, str]]
) -> Iterator[Record]:
    while file.tell() < size:
        header = ros1.Header.read(file)
        kind = header.get_uint8("op")
        if kind == ros1.RecordType.CONNECTION:
            name = ros1.Header.read(file).get_string("type").replace("/", "/msg/")
            topics[header.get_uint32("conn")] = header.get_string("topic"), name
            continue
        length = ros1.read_uint32(file)
        # A plain chunk's records simply follow, and the last chunk has no length yet.
        if kind == ros1.RecordType.CHUNK and header.get_string("compression") == "none":
            continue
        data = ros1.read_bytes(file, length)
        if kind == ros1.RecordType.CHUNK:
            data = ros1.decompressors[header.get_string("compression")](data)
            yield from _ros1_records(io.BytesIO(data), len(data), topics)
        elif kind == ros1.RecordType.MSGDATA:
            yield Record(*topics[header.get_uint32("conn")], header.get_time("time"), data)
