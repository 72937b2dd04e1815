"""Running the `mcda` command in this process."""

import json

from click.testing import CliRunner

from pipeline.cli import main


def run(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)


def run_for_result(*arguments, out, status=0):
    """Run an analysis that must end with `status`, and read its `result.json`."""
    outcome = run(*arguments, "--out", out)
    assert outcome.exit_code == status, outcome.stderr
    return json.loads((out / "result.json").read_bytes())


def assert_refused(*arguments, out, status, cause):
    """The command must fail in one line that names `cause`, and leave nothing behind."""
    outcome = run(*arguments, "--out", out, "--quiet")
    assert (outcome.exit_code, outcome.stdout) == (status, ""), outcome.stderr
    (line,) = outcome.stderr.splitlines()
    assert cause.lower() in line.lower() and "Unexpected" not in line, line
    assert not out.exists()
