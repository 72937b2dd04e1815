"""pyogrio imports pandas and geopandas wherever they are installed, which takes 0.2 s of its 0.25.

No command hands it a frame, so a command's own process lets it find neither. A program that calls
the library must not, since its pyogrio would then refuse frames for good.
"""

import sys


class _WithoutFrames:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        pyogrio = sys.modules.get("pyogrio")
        is_loading = pyogrio is not None and not hasattr(pyogrio, "__version__")
        if is_loading and name in ("pandas", "geopandas"):
            raise ModuleNotFoundError(name)


def hide_frames_from_pyogrio() -> None:
    sys.meta_path.insert(0, _WithoutFrames())
