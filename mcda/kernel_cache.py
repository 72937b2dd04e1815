"""Give numba somewhere to keep compiled kernels when the install and the home are read-only.

It otherwise refuses to define any cached function, whether ours or pynndescent's.
"""

import os
import stat
import sys
lazy import tempfile

VARIABLE = "NUMBA_CACHE_DIR"


def ensure_kernel_cache() -> None:
    """Name a temporary folder, for this process and its children, if numba's own are unusable."""
    usual = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if _can_create(os.path.join(usual, "numba")) or _can_create(os.environ.get(VARIABLE, "")):
        return
    os.environ[VARIABLE] = _private_folder()
    if numba := sys.modules.get("numba"):
        numba.config.reload_config()


def _can_create(folder: str) -> bool:
    if not folder or folder.startswith("~"):
        return False
    folder = os.path.abspath(folder)
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    return os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)


def _private_folder() -> str:
    """The same folder on every run, unless another user could have put code in it."""
    if hasattr(os, "getuid"):
        folder = os.path.join(tempfile.gettempdir(), f"mcda-kernels-{os.getuid()}")
        if not os.path.lexists(folder):
            os.makedirs(folder, 0o700, exist_ok=True)
        found = os.lstat(folder)
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o77:
            return folder
    return tempfile.mkdtemp(prefix="mcda-kernels-")
