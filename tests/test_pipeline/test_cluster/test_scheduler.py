import signal
import socket
import time

import pytest

from pipeline.cluster import Execution, open_cluster
from pipeline.errors import ClusterError, UsageError
from tests.dask_processes import (
    dask_processes,
    describe_task,
    die_once,
    wait_until,
    write_certificates,
)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with dask_processes(tmp_path_factory.mktemp("dask"), workers=1) as processes:
        yield processes


def run(execution, function=abs, items=(-1,), paths=()):
    with open_cluster(execution) as cluster:
        cluster.require_paths(paths)
        return list(cluster.map(function, items))


def test_tasks_run_on_the_workers_over_tls(running):
    assert running.address.startswith("tls://127.0.0.1:")
    assert run(running.execution(), describe_task, ["a"]) == [("a", running.processes[1].pid, 1)]


def test_another_authoritys_certificate_is_refused(running, tmp_path):
    foreign = write_certificates(tmp_path) | {"tls_ca_file": running.tls["tls_ca_file"]}
    with pytest.raises(ClusterError, match=r"cannot connect.*TLS files"):
        run(running.execution(**foreign, cluster_timeout=1))


def test_a_key_of_another_certificate_is_named_as_the_cause(running, tmp_path):
    with pytest.raises(UsageError, match="key must belong"):
        run(running.execution(tls_key=write_certificates(tmp_path)["tls_key"]))


def test_tls_without_files_is_named_as_the_cause(running):
    with pytest.raises(UsageError, match="needs the TLS"):
        run(Execution(scheduler=running.address))


def test_a_password_in_the_address_is_not_repeated():
    with pytest.raises(UsageError, match="no password") as caught:
        run(Execution(scheduler="tcp://me:hunter2@127.0.0.1:1"))
    assert "hunter2" not in str(caught.value)


def test_a_path_that_workers_cannot_see_is_named(running, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "only-here.laz").touch()
    assert run(running.execution(), paths=[str(tmp_path / "only-here.laz")]) == [1]
    with pytest.raises(ClusterError, match=r"cannot see only-here\.laz"):
        run(running.execution(), paths=["only-here.laz"])


def test_a_killed_worker_is_survived(tmp_path):
    with dask_processes(tmp_path, workers=2) as processes:
        items = ["", str(tmp_path / "died"), ""]
        assert run(processes.execution(), die_once, items) == items
        assert (tmp_path / "died").exists()


def test_no_scheduler_is_an_error():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(ClusterError, match=f"connect to the scheduler at {address} [^<]*$"):
            run(Execution(scheduler=address, cluster_timeout=0.5))


def test_no_workers_and_workers_of_another_version_are_errors(tmp_path):
    other = tmp_path / "other" / "l1_mcda-0.0.1.dist-info"
    other.mkdir(parents=True)
    (other / "METADATA").write_text("Metadata-Version: 2.1\nName: l1-mcda\nVersion: 0.0.1\n")
    with dask_processes(tmp_path) as processes:
        with pytest.raises(ClusterError, match="no workers for 2 s"):
            run(processes.execution(cluster_timeout=2))
        processes.add_worker(python_path=other.parent)
        with pytest.raises(ClusterError, match=r"runs l1-mcda 0\.0\.1 and this machine"):
            run(processes.execution())


def test_workers_paused_for_memory_are_an_error_not_an_endless_wait(tmp_path):
    with dask_processes(tmp_path) as processes:
        processes.add_worker(DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE="0.000001")
        wait_until(lambda: "Pausing worker" in (tmp_path / "1.log").read_text())
        with pytest.raises(ClusterError, match="paused for lack of memory"):
            run(processes.execution(cluster_timeout=2))


@pytest.mark.parametrize(
    ("victim", "fate", "cause"),
    [
        (0, signal.SIGKILL, "stopped answering"),
        (0, signal.SIGSTOP, "stopped answering"),
        (1, signal.SIGKILL, "no workers"),
    ],
)
def test_losing_the_cluster_in_mid_run_is_an_error(tmp_path, capfd, victim, fate, cause):
    with (
        dask_processes(tmp_path, workers=1) as processes,
        pytest.raises(ClusterError, match=cause),
        open_cluster(processes.execution(cluster_timeout=3)) as cluster,
    ):
        assert list(cluster.map(abs, [-1])) == [1]
        for _ in cluster.map(time.sleep, [0] + [0.2] * 500):
            processes.processes[victim].send_signal(fate)
    assert "Traceback" not in capfd.readouterr().err
