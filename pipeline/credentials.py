"""Keeping credentials out of logs, results and reports."""

import re

# S3 secrets hold slashes; digits alone before the first slash are a port.
_USER_AND_PASSWORD = re.compile(r"(?<=://)(?:[^\s/@:]+:(?!\d+/)[^\s@]*@)?(?:[^\s/@]*@)*")
_QUERY = re.compile(r"""(://[^\s?"']+)\?[^\s"'=]+=[^\s"']*""")


def redact(text: str) -> str:
    """Remove the user, password and query (a signed link's token) of every URL in `text`."""
    return _USER_AND_PASSWORD.sub("", _QUERY.sub(r"\1", text))
