"""The files in `deploy`."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

DEPLOY = Path(__file__).parents[3] / "deploy"


def test_a_kubernetes_worker_is_told_its_pods_memory():
    cluster = next(yaml.safe_load_all((DEPLOY / "kubernetes" / "cluster.yaml").read_text()))
    (worker,) = cluster["spec"]["worker"]["spec"]["containers"]
    limit = worker["args"][worker["args"].index("--memory-limit") + 1]
    (variable,) = (item for item in worker["env"] if f"$({item['name']})" == limit)
    assert variable["valueFrom"]["resourceFieldRef"]["resource"] == "limits.memory"


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_the_certificates_pass_strict_verification(tmp_path):
    folder = tmp_path / "tls"
    subprocess.run([DEPLOY / "make-certificates.sh", folder], check=True)
    assert {path.name for path in folder.iterdir()} == {"ca.pem", "cert.pem", "key.pem"}
    verify = ["openssl", "verify", "-x509_strict", "-CAfile", "ca.pem", "cert.pem"]
    subprocess.run(verify, cwd=folder, check=True)
