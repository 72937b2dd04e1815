"""One run at a time on a store. A dead run's lock never blocks the next."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

lazy from filelock import FileLock

from pipeline import files
from pipeline.errors import Locked
from pipeline.files import writing
from pipeline.urls import redact

LOCK_FILE = "mcda.lock"
HEARTBEAT_SECONDS = 1.0
# A lease on an object store that is not renewed for this long belongs to a dead run.
PATIENCE_SECONDS = 20.0


@contextmanager
def lock_store(store: str) -> Iterator[Callable[[], None]]:
    """Hold the store's lock. Gives a function that raises if another run has since taken it."""
    lock = _Lease(store) if files.is_remote(store) else _SystemLock(store)
    with writing(store):
        lock.acquire()
    try:
        yield lock.confirm
    finally:
        with suppress(OSError):
            lock.release()


def _in_use(store: str) -> Locked:
    return Locked(
        f"The store {redact(store)} is locked by another run that is still alive; "
        "wait for it to finish."
    )


class _SystemLock:
    """The operating system drops this lock when its process dies."""

    def __init__(self, store: str) -> None:
        self._store = store
        self._lock = FileLock(f"{store}/{LOCK_FILE}", timeout=0)

    def acquire(self) -> None:
        try:
            self._lock.acquire()
        except TimeoutError:
            raise _in_use(self._store) from None

    def confirm(self) -> None:
        """It cannot be taken from a live process."""

    def release(self) -> None:
        self._lock.release()


class _Lease:
    """An object that its holder keeps rewriting. One that stays the same belongs to a dead run.

    No clocks are compared, so machines need not agree on the time.
    """

    def __init__(self, store: str) -> None:
        self._store, self._location = store, f"{store}/{LOCK_FILE}"
        self._token = uuid.uuid4().hex.encode()
        self._stop = threading.Event()
        self._heart = threading.Thread(target=self._beat, name="mcda-lease", daemon=True)

    def acquire(self) -> None:
        if (first := self._read()) is not None:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while (now := self._read()) == first and time.monotonic() < deadline:
                time.sleep(HEARTBEAT_SECONDS / 4)
            if now not in (first, None):
                raise _in_use(self._store)
            if now is not None:
                files.delete(self._location)
        try:
            with files.filesystem(self._location) as (system, path):
                system.pipe_file(path, self._token, mode="create")
        except FileExistsError:
            raise _in_use(self._store) from None
        self._heart.start()

    def confirm(self) -> None:
        if not self._is_ours():
            raise _in_use(self._store)

    def release(self) -> None:
        self._stop.set()
        self._heart.join()
        if self._is_ours():
            files.delete(self._location)

    def _beat(self) -> None:
        while not self._stop.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                if not self._is_ours():
                    return
                files.write(self._location, self._token, uuid.uuid4().hex.encode())

    def _is_ours(self) -> bool:
        return (self._read() or b"").startswith(self._token)

    def _read(self) -> bytes | None:
        try:
            return files.read(self._location)
        except FileNotFoundError:
            return None
