"""Files on a web server, as a read-only fsspec file system.

fsspec's own reports every failure as a missing file, never tries again, and quotes the whole URL
in its errors. Here a path is the host and what follows, and the secrets stay in this object.
"""

import re
import time
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from html.parser import HTMLParser
from http.client import HTTPException, HTTPResponse, IncompleteRead, responses
from itertools import count
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urljoin, urlsplit

from fsspec.spec import AbstractFileSystem

from pipeline.errors import cause_of

ATTEMPTS = 5
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 60.0
TIMEOUT_SECONDS = 60.0
MAX_INDEX_BYTES = 64 << 20
_BLOCK_BYTES = 1 << 20
_PASSING = (408, 429, 500, 502, 503, 504)
_NO_SUCH_RANGE = 416
# What a URL may hold as it is. A signed query must arrive unchanged.
_LEGAL = "%/:?@!$&'()*+,;=[]"


class WebFileSystem(AbstractFileSystem):
    cachable = False

    def __init__(self, prefix: str, login: str = "", query: str = "") -> None:
        super().__init__()
        self._prefix, self._login, self._query = prefix, login, query.partition("#")[0]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        try:
            reply = self._head(path)
        except FileNotFoundError:
            # Not every server leads from a folder's bare name to its index.
            if re.search(r"/.*\.[^/]*$", path):
                raise
            reply = self._head(f"{path}/")
        headers = reply.headers
        is_page = headers.get_content_type() == "text/html"
        if is_page and (urlsplit(reply.url).path or "/").endswith("/"):
            return {"name": path, "type": "directory", "size": 0}
        size = headers.get("Content-Range", "").rpartition("/")[2] or headers["Content-Length"]
        modified = headers["Last-Modified"]
        return {
            "name": path,
            "type": "file",
            "size": int(size) if size and size.isdecimal() else 0,
            "ETag": headers["ETag"] or modified,
            "has_ranges": reply.status == 206 or headers["Accept-Ranges"] == "bytes",
            # A date counts whole seconds, so a second change in this one would not show.
            "is_unsettled": not headers["ETag"] and _seconds(modified, headers["Date"]) == 0,
        }

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[Any]:
        """The files and folders that a folder's index page links to, without their sizes."""
        folder, links = path.rstrip("/") + "/", _Links()
        page = self.cat_file(folder, 0, MAX_INDEX_BYTES + 1, is_ranged=False)
        if len(page) > MAX_INDEX_BYTES:
            raise OSError(f"its index is over the limit of {MAX_INDEX_BYTES >> 20} MiB")
        # Bytes outside ASCII go back to the server as they came.
        links.feed(quote(page, safe=bytes(range(128))))
        base, found = unquote(self._prefix + folder), {}
        for link in links.found:
            with suppress(ValueError):
                target = urlsplit(urljoin(self._prefix + folder, link))._replace(query="")
                parent, _slash, name = target.geturl().split("#")[0].rstrip("/").rpartition("/")
                if f"{unquote(parent)}/" == base and unquote(name) not in (".", ".."):
                    kind = "directory" if target.path.endswith("/") else "file"
                    found[name] = {"name": folder + name, "type": kind, "size": 0}
        return [entry if detail else entry["name"] for entry in found.values()]

    def exists(self, path: str, **_: Any) -> bool:
        with suppress(FileNotFoundError):
            return bool(self._head(path))
        return False

    def cat_file(
        self, path: str, start: int | None = None, end: int | None = None, **options: Any
    ) -> bytes:
        if (start or 0) < 0 or (end or 0) < 0:
            start, end, _ = slice(start, end).indices(self.size(path))
        return b"".join(self.stream(path, start or 0, end, options.get("is_ranged", True)))

    def stream(
        self, path: str, start: int = 0, end: int | None = None, is_ranged: bool = True
    ) -> Iterator[bytes]:
        """The bytes from `start` to `end`. A broken transfer goes on from where it stopped."""
        versions = set()
        for attempt in count(1):
            last = "" if end is None else end - 1
            wanted = {"Range": f"bytes={start}-{last}"} if is_ranged and (start or end) else {}
            try:
                with self._request(path, "GET", wanted) as reply:
                    versions.add(reply.headers["ETag"] or reply.headers["Last-Modified"])
                    if len(versions) > 1:
                        raise OSError("it changed while it was being read")
                    for block in _body(reply, start, end):
                        start += len(block)
                        yield block
                return
            except (OSError, HTTPException) as error:
                if isinstance(error, HTTPError) and error.code == _NO_SUCH_RANGE:
                    return
                _pause_or_fail(error, attempt)

    def _head(self, path: str) -> HTTPResponse:
        method = "HEAD"
        headers: dict[str, str] = {}
        attempts = count(1)
        while True:
            try:
                with self._request(path, method, headers) as reply:
                    return reply
            except (OSError, HTTPException) as error:
                code = error.code if isinstance(error, HTTPError) else None
                # A signed link is valid for GET alone, and some servers know nothing else.
                if method == "HEAD" and code in (400, 401, 403, 405, 501):
                    method, headers = "GET", {"Range": "bytes=0-0"}
                elif code == _NO_SUCH_RANGE and headers:
                    headers = {}
                else:
                    _pause_or_fail(error, next(attempts))

    def _request(self, path: str, method: str, headers: dict[str, str]) -> HTTPResponse:
        host, _, rest = path.partition("/")
        logins = urllib.request.HTTPPasswordMgrWithPriorAuth()
        if self._login:
            user, _, password = map(unquote, self._login.partition(":"))
            logins.add_password(None, self._prefix + host, user, password, is_authenticated=True)
        url = f"{self._prefix}{host}/{quote(rest + self._query, _LEGAL)}"
        request = urllib.request.Request(url, None, {"User-Agent": "l1-mcda", **headers})
        request.method = method
        opener = urllib.request.build_opener(_Login(logins))
        return opener.open(request, timeout=TIMEOUT_SECONDS)


class _Login(urllib.request.HTTPBasicAuthHandler):
    """Sends the login at once, to its own host alone, and takes a refusal as final."""

    def http_error_401(self, *_: Any) -> None:
        return None

    def http_response(self, req: Any, response: Any) -> Any:
        return response

    https_response = http_response


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (link := dict(attrs).get("href")):
            self.found.append(link)


def _body(reply: HTTPResponse, start: int, end: int | None) -> Iterator[bytes]:
    # A server that knows no ranges sends the file from its beginning.
    position = start if reply.status == 206 else 0
    while end is None or position < end:
        block = reply.read(_BLOCK_BYTES if end is None else min(_BLOCK_BYTES, end - position))
        if not block:
            if reply.length:
                raise IncompleteRead(b"", reply.length)
            return
        if wanted := block[max(start - position, 0) :]:
            yield wanted
        position += len(block)


def _pause_or_fail(error: Exception, attempt: int) -> None:
    """Wait if the fault may pass. Otherwise raise its cause, in words that hold no URL."""
    pause = FIRST_PAUSE_SECONDS * 2 ** (attempt - 1)
    if isinstance(error, HTTPError):
        error.close()
        cause = f"the server answers {error.code} {responses.get(error.code, '')}".strip()
        if error.code in (404, 410):
            raise FileNotFoundError(cause) from None
        if error.code in (401, 403):
            raise PermissionError(f"{cause}; check the login, or renew the signed link") from None
        may_pass = error.code in _PASSING
        asked = error.headers["Retry-After"] or ""
        wait = int(asked) if asked.isdecimal() else _seconds(error.headers["Date"], asked)
        pause = min(max(pause, wait or 0), LONGEST_PAUSE_SECONDS)
    else:
        reason = error.reason if isinstance(error, URLError) else error
        may_pass = isinstance(reason, ConnectionError | TimeoutError | IncompleteRead)
        cause = cause_of(reason) if isinstance(reason, OSError) else "the reply is broken off"
    if not may_pass or attempt == ATTEMPTS:
        raise OSError(f"{cause}, after {attempt} tries" if may_pass else cause) from None
    time.sleep(pause)


def _seconds(earlier: str | None, later: str | None) -> float | None:
    """The time between two dates in headers, if both are dates."""
    try:
        return (parsedate_to_datetime(later) - parsedate_to_datetime(earlier)).total_seconds()  # type: ignore[arg-type]
    except TypeError, ValueError:
        return None
