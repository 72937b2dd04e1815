import pytest

from pipeline.credentials import redact


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("s3://KEY:se/cr+et@bucket/a.laz", "s3://bucket/a.laz"),
        ("ftp://me@work:p@ss@host/a.laz", "ftp://host/a.laz"),
        ("https://token@host/a.laz failed", "https://host/a.laz failed"),
        ("url='https://host/a.laz?X-Amz-Signature=1&b=2'", "url='https://host/a.laz'"),
        ("s3://bucket/tile_?.laz", "s3://bucket/tile_?.laz"),
        ("s3://bucket/a@2x.laz", "s3://bucket/a@2x.laz"),
        ("http://host:9000/a@2x.laz", "http://host:9000/a@2x.laz"),
        ("tiles/a:b@c.laz", "tiles/a:b@c.laz"),
    ],
)
def test_only_credentials_are_removed(text, clean):
    assert redact(text) == clean
