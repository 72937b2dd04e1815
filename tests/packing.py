"""Zips, and a web server on loopback that can be told to misbehave."""

import functools
import http.server
import io
import threading
import zipfile
from contextlib import contextmanager


def zipped(members, method=zipfile.ZIP_DEFLATED):
    """The bytes of a zip of these names and contents."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            # A fixed date keeps the bytes, and so the tests' ids, the same.
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


@contextmanager
def served(folder, interfere=lambda request: None):
    """Gives the folder's URL and the list of requests, each a method and a path.

    `interfere(request)` may give a status to answer with, or answer itself and give True.
    """
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            requests.append((self.command, self.path))
            if not (verdict := interfere(self)):
                return super().send_head()
            if verdict is not True:
                self.send_error(verdict)
            return None

        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
