import logging
import operator
import os
import subprocess
import sys
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import psutil
import pytest

from mcda.clouds.chunked import DaskCloud
from pipeline.cluster import Execution, connect, open_cluster
from pipeline.errors import ClusterError, InputError, UsageError
from tests.dask_processes import describe_task, die_once, hold_memory, refuse, sum_block

LONG = 1000.0


@pytest.fixture(scope="module")
def processes():
    with open_cluster(Execution(workers=2, cluster_timeout=120)) as cluster:
        assert list(cluster.map(abs, [-1], seconds=LONG)) == [1]
        yield cluster


@pytest.fixture(params=["threads", "processes"])
def cluster(request):
    if request.param == "processes":
        yield request.getfixturevalue("processes")
    else:
        with open_cluster(Execution(workers=2)) as cluster:
            yield cluster


def test_an_unused_cluster_does_not_even_import_dask():
    script = (
        "import sys; from pipeline.cluster import *\n"
        "with open_cluster(Execution(scheduler='tcp://127.0.0.1:1')) as cluster:\n"
        "    print(list(cluster.map(abs, [])), cluster.kind, 'dask' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[] none False\n"


def test_results_come_in_order_from_single_threaded_tasks(cluster):
    items = [("a", [i]) for i in range(150)]
    returned, process_ids, threads = zip(*cluster.map(describe_task, items), strict=True)
    assert list(returned) == items
    assert set(threads) == {1}
    assert (os.getpid() in process_ids) == (cluster.kind == "threads")


def test_only_a_window_of_tasks_runs_ahead_of_the_reader(cluster, tmp_path):
    results = cluster.map(Path.touch, [tmp_path / str(i) for i in range(500)])
    next(results)
    list(cluster.map(abs, range(100)))
    assert 1 <= len(list(tmp_path.iterdir())) <= 32
    results.close()


def test_a_task_is_run_again_for_the_same_item(cluster, tmp_path):
    file = tmp_path / "tile"
    for text in ("old", "new"):
        file.write_text(text)
        assert list(cluster.map(Path.read_text, [file])) == [text]


def test_an_error_arrives_as_itself_and_silently(cluster, capfd):
    with pytest.raises(InputError) as caught:
        list(cluster.map(refuse, ["a.laz"]))
    assert str(caught.value) == "a.laz is empty; replace it"
    assert capfd.readouterr().err == ""


def test_chunked_clouds_give_the_same_bits_and_one_line_of_progress(cluster, capsys):
    cloud = DaskCloud(da.from_array(np.random.default_rng(0).normal(size=(999, 3)), (40, 3)))
    with cluster.computing("Summing"):
        total = cloud.reduce(sum_block, operator.add)
    assert cluster.tasks_run >= 25
    assert total.tobytes() == cloud.reduce(sum_block, operator.add).tobytes()
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("Summing: ")


def test_each_pass_is_counted_on_its_own(cluster, capsys):
    cloud = DaskCloud(da.ones((10, 3), chunks=(10, 3)))
    with cluster.computing("Summing"):
        for _ in range(3):
            cloud.reduce(sum_block, operator.add)
    assert capsys.readouterr().err.startswith("Summing: step 3, 2/2 in ")


def test_a_terminal_gets_a_bar(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with open_cluster() as cluster:
        list(cluster.map(abs, range(7), "Reading [tiles]"))
    printed = capsys.readouterr()
    assert printed.out == ""
    assert all(part in printed.err for part in ("Reading [tiles]", "━", "7/7"))


def test_nothing_listens_beyond_loopback(processes):
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    listening = [
        (process.pid, socket.laddr.ip)
        for process in family
        if process.status() != psutil.STATUS_ZOMBIE
        for socket in process.net_connections()
        if socket.status == psutil.CONN_LISTEN
    ]
    assert len({pid for pid, _ in listening}) >= 3
    assert {address for _, address in listening} == {"127.0.0.1"}


def test_a_killed_worker_is_survived(processes, tmp_path):
    items = ["", "", str(tmp_path / "died"), "", ""]
    assert list(processes.map(die_once, items)) == items
    assert (tmp_path / "died").exists()


def test_workers_start_and_are_replaced_in_the_middle_of_a_pass(tmp_path):
    cloud = DaskCloud(da.ones((8, 2), chunks=(2, 2)))
    items = ["", str(tmp_path / "died"), ""]
    execution = Execution(workers=1, cluster_timeout=120)
    with open_cluster(execution) as cluster, cluster.computing("Dying", LONG):
        assert cloud.map(die_once, items) == items
        assert cloud.reduce(sum_block, operator.add).tolist() == [8, 8]
    assert cluster.kind == "processes" and (tmp_path / "died").exists()


def test_a_worker_that_dies_as_it_starts_is_survived(tmp_path):
    script = f"from tests.dask_processes import die_once; die_once({str(tmp_path / 'died')!r})"
    with (
        dask.config.set({"distributed.worker.preload": [script]}),
        open_cluster(Execution(workers=1, cluster_timeout=120)) as cluster,
    ):
        assert list(cluster.map(abs, [-1], seconds=LONG)) == [1]
    assert (tmp_path / "died").exists()


def test_workers_that_cannot_start_give_the_cause_and_leave_logging_alone(monkeypatch, caplog):
    def levels():
        loggers = map(logging.getLogger, ("distributed", "tornado", "asyncio"))
        return [part.level for logger in loggers for part in (logger, *logger.handlers)]

    monkeypatch.setattr(connect, "START_ATTEMPTS", 1)
    for name in ("distributed", "asyncio"):
        caplog.set_level(logging.WARNING, name)
    before = levels()
    with (
        dask.config.set({"distributed.worker.preload": ["raise OSError('too many open files')"]}),
        open_cluster(Execution(workers=1)) as cluster,
        pytest.raises(ClusterError, match=r"failed to start.*too many open files"),
    ):
        list(cluster.map(abs, [-1], seconds=LONG))
    assert levels() == before


def test_a_task_beyond_the_memory_limit_is_an_error():
    execution = Execution(workers=1, memory_limit="300MB", cluster_timeout=120)
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        open_cluster(execution) as cluster,
        pytest.raises(ClusterError, match="lack of memory"),
    ):
        list(cluster.map(hold_memory, [400_000_000]))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"workers": 0}, "from 1 to"),
        ({"workers": 10**6}, "from 1 to"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "one or the other"),
        ({"memory_limit": "lots"}, "such as 2GB"),
        ({"memory_limit": "2"}, "such as 2GB"),
        ({"cluster_timeout": float("nan")}, "positive"),
        ({"scheduler": "tcp://127.0.0.1:1", "tls_cert": "a"}, "tls://"),
        ({"scheduler": "tls://127.0.0.1:1", "tls_cert": "a"}, "needs the CA file"),
        ({"scheduler": "tls://127.0.0.1:1", "tls_cert": "a", "tls_ca_file": "b"}, "not exist"),
    ],
)
def test_wrong_settings_are_refused(settings, cause):
    with pytest.raises(UsageError, match=cause):
        Execution(**settings)
