"""`streets.map`: a result's street map, kept so that a later survey can be compared with it."""

import hashlib
from contextlib import suppress

import msgspec
from msgspec import Struct

from pipeline.streets.street_map import MapBlock, StreetMap


class _MapFile(Struct, kw_only=True):
    """`digest` is that of the blocks and of the `result.json` that they belong to."""

    digest: str
    blocks: msgspec.Raw


def encode_map(street_map: StreetMap, result_json: bytes) -> bytes:
    blocks = msgspec.msgpack.encode([street_map.blocks[b] for b in sorted(street_map.blocks)])
    digest = _digest(blocks, result_json)
    return msgspec.msgpack.encode(_MapFile(digest=digest, blocks=msgspec.Raw(blocks)))


def decode_map(content: bytes, result_json: bytes) -> StreetMap | None:
    """None if it is damaged, or another result's."""
    with suppress(msgspec.DecodeError, UnicodeError):
        found = msgspec.msgpack.decode(content, type=_MapFile)
        if found.digest == _digest(bytes(found.blocks), result_json):
            return StreetMap(msgspec.msgpack.decode(found.blocks, type=list[MapBlock]))
    return None


def _digest(blocks: bytes, result_json: bytes) -> str:
    return hashlib.sha256(hashlib.sha256(result_json).digest() + blocks).hexdigest()
