"""Answers kept between runs, each under the digest of everything that it was computed from.

Nothing is ever marked out of date: when its points, settings or program change, an answer's key
changes and it is no longer asked for. So no crash, and no other command, can leave a stale one.
Answers lie in packs named after their own digests, so a torn or damaged pack is recognised.
"""

import hashlib
import re
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec

from pipeline import files
from pipeline.files import writing

Question = Sequence[Any]
"""A topic, such as "block", and then all else that the answer depends on."""

SECONDS_BETWEEN_SAVES = 30.0
MAX_PACKS = 64
# Unused answers are dropped once there are this many answers for each one in use.
MAX_SURPLUS = 1.5
# Matches the start of a name, so that what a killed write leaves counts as a damaged pack.
_PACK_NAME = re.compile(r"[0-9a-f]{32}\.pack")


def digest_of(*parts: Any) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts, order="sorted")).hexdigest()[:32]


class Answers:
    """The answers in the folder `location`: the street finder's `Memory`.

    `method` is the digest of what every answer depends on.
    """

    def __init__(self, location: str, method: str) -> None:
        self._location, self._method = location, method
        self._answers: dict[str, msgspec.Raw] = {}
        self._asked: dict[str, set[str]] = {}
        self._computed: set[str] = set()
        self._packs = set(filter(_PACK_NAME.match, files.names_in(location)))
        self._is_damaged = False
        for name in self._packs:
            content = files.read(f"{location}/{name}")
            if name == _name_of(content):
                self._answers |= msgspec.msgpack.decode(content, type=dict[str, msgspec.Raw])
            else:
                self._is_damaged = True

    def recall(self, question: Question, kind: Any) -> Any:
        """The answer, of the type `kind`. Raises `KeyError` if it is not known."""
        return msgspec.msgpack.decode(self._answers[digest_of(self._method, question)], type=kind)

    def obtain[Answer](
        self,
        questions: Sequence[Question],
        kind: Any,
        compute: Callable[[list[int]], Iterable[tuple[int, Answer]]],
    ) -> list[Answer]:
        """Each question's answer, of the type `kind`.

        `compute` is given the indices of the questions that are new. It yields, in any order,
        a position in that list and the answer for it.
        """
        keys = [digest_of(self._method, question) for question in questions]
        if questions:
            self._asked[questions[0][0]] = set(keys)
        if unknown := [i for i, key in enumerate(keys) if key not in self._answers]:
            self._learn((keys[unknown[i]], answer) for i, answer in compute(unknown))
        decoder = msgspec.msgpack.Decoder(kind)
        return [decoder.decode(self._answers[key]) for key in keys]

    def count(self, topic: str) -> tuple[int, int]:
        """How many of the last questions on a topic were computed, and how many were reused."""
        asked = self._asked.get(topic, set())
        return len(asked & self._computed), len(asked - self._computed)

    def tidy(self) -> None:
        """Keep only the answers last asked for, once enough others have gathered."""
        in_use = sorted(key for keys in self._asked.values() for key in keys)
        has_surplus = len(self._answers) > MAX_SURPLUS * len(in_use)
        if has_surplus or self._is_damaged or len(self._packs) > MAX_PACKS:
            kept = self._save(in_use)
            with writing(self._location):
                for name in self._packs - {kept}:
                    files.delete(f"{self._location}/{name}")

    def _learn(self, answers: Iterable[tuple[str, Any]]) -> None:
        unsaved, saved_at = [], time.monotonic()
        try:
            for key, answer in answers:
                self._answers[key] = msgspec.Raw(msgspec.msgpack.encode(answer))
                self._computed.add(key)
                unsaved.append(key)
                if time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES:
                    self._save(unsaved)
                    unsaved, saved_at = [], time.monotonic()
        finally:
            if unsaved:
                self._save(unsaved)

    def _save(self, keys: list[str]) -> str:
        content = msgspec.msgpack.encode({key: self._answers[key] for key in keys})
        name = _name_of(content)
        with writing(self._location):
            files.make_folder(self._location)
            files.write(f"{self._location}/{name}", content)
        self._packs.add(name)
        return name


def _name_of(pack: bytes) -> str:
    return f"{hashlib.sha256(pack).hexdigest()[:32]}.pack"
