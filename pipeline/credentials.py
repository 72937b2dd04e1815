"""Keeping credentials out of logs, results and reports."""

import re

# S3 secrets hold slashes; digits alone before the first slash are a port.
_USER_AND_PASSWORD = re.compile(r"(?<=://)(?:[^\s/@:]+:(?!\d+/)[^\s@]*@)?(?:[^\s/@]*@)*")
_QUERY = re.compile(r"""(://[^\s?"']+)\?[^\s"'=]+=[^\s"']*""")
# S3's client takes keys in a URL for a part of the bucket's name, and quotes them.
_KEYS_AS_BUCKET = re.compile(r'Invalid bucket name "[^"]*:[^"]*"(?:: Bucket name must.*\$")?')
_KEYS_ADVICE = (
    "S3 takes its keys from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, not from the URL"
)


def redact(text: str) -> str:
    """Remove the user, password and query (a signed link's token) of every URL in `text`."""
    text = _KEYS_AS_BUCKET.sub(_KEYS_ADVICE, text)
    return _USER_AND_PASSWORD.sub("", _QUERY.sub(r"\1", text))
