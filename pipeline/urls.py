"""A URL taken apart into what may be shown and what may be secret."""

import re
from collections.abc import Iterable
from typing import NamedTuple

# Anything may come first: a blank, GDAL's /vsicurl/, or fsspec's chain, as in simplecache::s3://.
# pathlib leaves a URL with one slash.
_SCHEME = re.compile(r"(?s).*?\b([a-zA-Z][\w+.-]*(?=://)|https?)://?")
_CHAIN = re.compile(r"(::)(?=\w+://)")
_HOST_AND_PORT = re.compile(r"(\[[^\]]*\]|[^:@]*)(:\d+)?")
_WEB = ("http", "https")
_BUCKETS = ("s3", "s3a", "gs", "gcs")


class Url(NamedTuple):
    """`prefix` ends in ://, `place` is the host and the path, and `query` starts with ? or #."""

    prefix: str
    login: str
    place: str
    query: str

    @property
    def public(self) -> str:
        return self.prefix + self.place

    def at(self, place: str) -> str:
        """Another place, under the same login and query."""
        return self.prefix + (self.login and f"{self.login}@") + place + self.query


def is_web(location: str) -> bool:
    return location.partition("://")[0].lower() in _WEB


def split_url(location: str) -> Url:
    """Unlike `urlsplit`, this allows for a password that holds a slash, a ? or a #.

    A path on this machine is all `place`.
    """
    if ":/" not in location or not (start := _SCHEME.match(location)):
        return Url("", "", location, "")
    scheme, rest = start[1].lower(), location[start.end() :]
    login = ""
    host = _HOST_AND_PORT.fullmatch(re.split("[/?#]", rest)[0])
    if "@" in rest and (not host or (host[2] and scheme in _BUCKETS)):
        first, _, rest = rest.partition("@")
        authority, slash, path = rest.partition("/")
        more, at, name = authority.rpartition("@")
        login, rest = first + at + more, name + slash + path
    # Off the web, ? is a wildcard and # a part of a name, unless a key and a value follow.
    query = re.search("[?#]" if scheme in _WEB else r"[?#][\w-]+=", rest)
    end = query.start() if query else len(rest)
    return Url(start[0], login, rest[:end], rest[end:])


def redact(location: str) -> str:
    """A location without its login and query. Only this form may be shown or recorded."""
    return "".join(split_url(link).public for link in _CHAIN.split(location))


def redact_within(text: str, locations: Iterable[str]) -> str:
    """Another program's message, which may quote these locations, without their secrets."""
    for location in locations:
        for url in map(split_url, _CHAIN.split(location)):
            for secret in filter(None, (url.login and f"{url.login}@", url.query)):
                text = text.replace(secret, "")
    return text
