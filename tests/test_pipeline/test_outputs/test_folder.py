import errno
import itertools
import os
import subprocess
import sys

import fsspec
import pytest

from pipeline.errors import OutputError
from pipeline.outputs.folder import ResultFolder

OLD = {"arms.csv": b"old arms", "report.html": b"old report", "result.json": b"old result"}
NEW = {"report.html": b"new report", "result.json": b"new result"}

KILLED_AT_STEP = f"""
import itertools, os, signal, sys
from pipeline.outputs.folder import ResultFolder

steps = itertools.count()

def die_at_step(event, _):
    if event in ("open", "os.rename", "os.remove") and next(steps) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)

for step in itertools.count():
    folder = ResultFolder(f"{{sys.argv[1]}}/{{step}}")
    folder.publish({OLD!r})
    sys.argv[2:] = [step]
    if not os.fork():
        sys.addaudithook(die_at_step)
        folder.publish({NEW!r})
        os._exit(0)
    if os.wait()[1] == 0:
        break
"""


@pytest.fixture(params=["local", "remote"])
def location(request, tmp_path):
    return f"{'memory:/' if request.param == 'remote' else ''}{tmp_path}/out [1]"


def contents(location):
    filesystem, root = fsspec.core.url_to_fs(str(location))
    paths = [path for path in filesystem.find(root) if "/.mcda/" not in path]
    return {path.rpartition("/")[2]: filesystem.cat_file(path) for path in paths}


def put(location, name, content):
    filesystem, root = fsspec.core.url_to_fs(location)
    filesystem.makedirs(root, exist_ok=True)
    filesystem.pipe_file(f"{root}/{name}", content)


def test_results_replace_ours_and_leave_others(location):
    put(location, "notes.txt", b"mine")
    for files in (OLD, NEW, NEW, OLD):
        ResultFolder(location).check(files)
        ResultFolder(location).publish(files)
        assert contents(location) == files | {"notes.txt": b"mine"}


@pytest.mark.parametrize(
    ("earlier", "cause"), [({}, "was not written by mcda"), (OLD, "has changed since")]
)
def test_a_users_file_is_refused_by_name(location, earlier, cause):
    folder = ResultFolder(location)
    if earlier:
        folder.publish(earlier)
    put(location, "report.html", b"mine")
    for attempt in (folder.check, folder.publish):
        with pytest.raises(OutputError, match=f"report.html {cause}"):
            attempt(NEW)
    assert contents(location) == earlier | {"report.html": b"mine"}


def test_a_stale_file_that_the_user_edited_stays(location):
    ResultFolder(location).publish(OLD)
    put(location, "arms.csv", b"edited")
    ResultFolder(location).publish(NEW)
    assert contents(location) == NEW | {"arms.csv": b"edited"}


def test_checking_makes_nothing(tmp_path):
    ResultFolder(tmp_path / "a" / "b").check(NEW)
    assert not list(tmp_path.iterdir())


def test_unusable_places_are_refused_early(tmp_path):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "report.html").symlink_to("nowhere")
    for place, cause in [
        (tmp_path / "file" / "out", "is a file, not a folder"),
        (tmp_path, "report.html was not written by mcda"),
        ("nonsense://out", "nonsense"),
        ("", "empty"),
    ]:
        with pytest.raises(OutputError, match=cause):
            ResultFolder(place).check(NEW)


@pytest.mark.parametrize("writes_that_fit", range(len(NEW) + 1))
@pytest.mark.parametrize("earlier", [OLD, {}])
def test_a_full_disk_changes_nothing(tmp_path, monkeypatch, writes_that_fit, earlier):
    folder = ResultFolder(tmp_path / "deep" / "out")
    if earlier:
        folder.publish(earlier)
    before = sorted(tmp_path.rglob("*"))
    writes = itertools.count()

    def fill_up(_):
        if next(writes) >= writes_that_fit:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(OutputError, match="No space left"):
        folder.publish(NEW)
    assert sorted(tmp_path.rglob("*")) == before
    assert contents(folder.location) == earlier


def test_a_kill_at_any_step_loses_nothing(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_AT_STEP, tmp_path], check=True)
    outcomes = []
    for out in tmp_path.iterdir():
        left = contents(out)
        assert left == NEW or left["result.json"] == OLD["result.json"]
        assert all(content in (OLD[name], NEW.get(name)) for name, content in left.items())
        ResultFolder(out).check(NEW)
        outcomes.append(contents(out))
        assert not list(out.glob(".mcda/new*"))
    assert all(outcome in (OLD, NEW) for outcome in outcomes)
    assert outcomes.count(OLD) > 3 and outcomes.count(NEW) > 3


def test_messages_leave_out_the_secrets_of_a_url():
    url = "memory://me:hush@host/secretive"
    with fsspec.open(f"{url}/result.json", "wb") as file:
        file.write(b"mine")
    with pytest.raises(OutputError, match="memory://host/secretive/result") as refusal:
        ResultFolder(url).check(NEW)
    assert "hush" not in str(refusal.value)
