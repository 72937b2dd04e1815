"""Run every benchmark, or those named, each in a process of its own.

Each prints its figures beside their targets. The last line of each gives its time, and the peak
memory of its largest process, peers included.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measure import parser

# The other files of this folder are helpers, which cannot be run.
NAMES = [
    path.stem
    for path in sorted(Path(__file__).parent.glob("[!_]*.py"))
    if 'if __name__ == "__main__":' in path.read_text("utf-8")
]
# Its other parts are `crashes` and `nightly`, which run in their own turn.
OPTIONS = {"changes": ["--only", "flights", "map", "tiles", "release"]}


def run(name: str, is_quick: bool) -> bool:
    print(f"\n## {name}", flush=True)
    start = time.perf_counter()
    process = subprocess.Popen(
        [
            sys.executable,
            "-m",
            f"benchmarks.{name}",
            *OPTIONS.get(name, ()),
            *["--quick"] * is_quick,
        ]
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds, peak = time.perf_counter() - start, usage.ru_maxrss / 1e6
    print(f"({'FAILED after ' if status else ''}{seconds:.0f} s, {peak:.2f} GB)", flush=True)
    return status == 0


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("names", nargs="*", help=", ".join(NAMES))
    given = arguments.parse_args()
    if unknown := set(given.names) - set(NAMES):
        arguments.error(f"there is no benchmark {', '.join(sorted(unknown))}")
    finished = [run(name, given.quick) for name in given.names or NAMES]
    sys.exit(not all(finished))


if __name__ == "__main__":
    main()
