"""An S3 service on loopback, which this process and those that it starts then use."""

import logging
import os
import uuid
from contextlib import contextmanager
from unittest import mock

from moto.server import ThreadedMotoServer
from s3fs import S3FileSystem

KEY_ID, SECRET = "AKIADUMMYKEYFORTESTS", "dummy/secret+that/must/never/be/shown"


@contextmanager
def s3_bucket():
    """Gives a new bucket's URL and a file system that sees it."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    environment = {name: value for name, value in os.environ.items() if name[:4] != "AWS_"} | {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    try:
        with mock.patch.dict(os.environ, environment, clear=True):
            S3FileSystem.clear_instance_cache()
            filesystem = S3FileSystem(use_listings_cache=False)
            filesystem.mkdir(bucket := f"s3://test-{uuid.uuid4().hex}")
            yield bucket, filesystem
    finally:
        S3FileSystem.clear_instance_cache()
        server.stop()
