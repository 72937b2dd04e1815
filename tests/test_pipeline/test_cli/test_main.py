import errno
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import click
import pytest

import mcda
from pipeline.cli import COMMANDS, main, sites
from pipeline.errors import InputError, UsageError
from tests.commands import run

SITES = ("sites", "tiles", "--sites", "sites.csv", "--out", "out")


def test_help_lists_every_command_and_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "pipeline.cli", "--help"]
    outcome = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in outcome.stdout for name in COMMANDS)
    loaded = set(re.findall(r"\| +(\w+)$", outcome.stderr, re.MULTILINE))
    assert "click" in loaded
    assert not loaded & {"numpy", "numba", "dask", "fsspec", "pyproj", "jinja2", "rich"}


def test_version():
    assert mcda.__version__ in run("--version").stdout


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_names_every_option(name):
    manual = (Path(__file__).parents[3] / "docs" / "commands.md").read_text()
    options = [p for p in main.get_command(None, name).params if isinstance(p, click.Option)]
    assert [p.opts[0] for p in options if not re.search(rf"`{p.opts[0]}[ `]", manual)] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sights"], "No such command"),
        (SITES[:-2], "Missing option '--out'. See `mcda sites --help`."),
        ([*SITES, "--workers", "two"], "--workers"),
        ([*SITES, "--workers", "0"], "workers must be"),
        ([*SITES, "--workers", "2", "--scheduler", "tcp://127.0.0.1:1"], "one or the other"),
        ([*SITES, "--z", "3:1"], "--z"),
    ],
)
def test_wrong_usage_is_one_line_and_status_2(arguments, cause):
    outcome = run(*arguments)
    (line,) = outcome.stderr.splitlines()
    assert outcome.exit_code == 2 and cause in line


@pytest.mark.parametrize(
    ("error", "status", "line"),
    [
        (InputError("a.laz is\nempty\x1b[2J"), 1, "a.laz is empty [2J"),
        (InputError("https://me:secret@host/a.laz is empty"), 1, "https://host/a.laz is empty"),
        (UsageError("wrong"), 2, "wrong"),
        (OSError(errno.ENOSPC, "No space left", "/data/a"), 1, "/data/a: No space left."),
        (MemoryError(), 1, "Out of memory"),
        (KeyboardInterrupt(), 1, "Interrupted."),
        (KeyError("k"), 1, "Unexpected KeyError"),
    ],
)
def test_any_failure_is_one_line_even_when_quiet(monkeypatch, error, status, line):
    def fail(**_):
        print("progress", file=sys.stderr)
        raise error

    monkeypatch.setattr(sites.command, "callback", fail)
    monkeypatch.setattr(sys, "argv", ["mcda", "sites", "https://me:secret@host/a.laz"])
    monkeypatch.delenv("MCDA_DEBUG", raising=False)
    outcome = run(*SITES, "--quiet")
    assert outcome.exit_code == status
    assert outcome.stderr.startswith(f"Error: {line}") and outcome.stderr.count("\n") == 1
    monkeypatch.setenv("MCDA_DEBUG", "1")
    traced = run(*SITES).stderr
    assert "Traceback" in traced and "secret" not in traced


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_command_cleanly(tmp_path, stop):
    os.mkfifo(tmp_path / "night.toml")
    with subprocess.Popen(
        [sys.executable, "-m", "pipeline.cli", "nightly", "night.toml"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # Opening a pipe waits until the command is reading it.
        with open(tmp_path / "night.toml", "w"):
            process.send_signal(stop)
        assert (process.wait(), process.stderr.read()) == (1, b"Error: Interrupted.\n")
