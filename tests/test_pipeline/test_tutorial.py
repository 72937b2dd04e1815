"""The tutorial's commands work as printed, in order."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text("utf-8")


def test_the_tutorial(tmp_path):
    for name, text in re.findall(r"Write `(.+?)`.*?```\w+\n(.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).write_text(text)
    for line in re.findall(r"^mcda (.*)$", PAGE, re.MULTILINE):
        command = [sys.executable, "-m", "pipeline.cli", *shlex.split(line)]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stderr

    def result(name):
        return json.loads((tmp_path / name / "result.json").read_text("utf-8"))

    assert [site["kind"] for site in result("measured")["sites"]] == ["cross", "T"]
    assert result("nights")["sites"] == result("measured")["sites"]
    assert len(result("cloud")["spokes"]) == 8
