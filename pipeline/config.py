"""A nightly run's TOML configuration. Keys are the options' names; paths are relative to it."""

import difflib
import os
import re
import tomllib
from dataclasses import fields
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from pipeline.cluster import Execution
from pipeline.errors import UsageError
from pipeline.filters import PointFilter
lazy from pipeline.inputs.area import is_typed_area

MAX_BYTES = 8 << 20

Text = Annotated[str, Meta(min_length=1)]
_PATH_KEYS = ("store", "out", "sites", "tls_ca_file", "tls_cert", "tls_key")
_WINDOWS_PATHS = "write a path with / or in 'single quotes', since \\ escapes in \"double quotes\""


class Config(msgspec.Struct, frozen=True, kw_only=True):
    inputs: Annotated[list[Text], Meta(min_length=1)]
    store: Text
    out: Text
    sites: Text | None = None
    radius: Annotated[float, Meta(gt=0)] | None = None
    area: Text | list[float] | None = None
    crs: Text | int | None = None
    columns: Text | list[str] | None = None

    classes: str | int | list[int] | None = None
    intensity: str | list[float] | None = None
    z: str | list[float] | None = None
    height: str | list[float] | None = None
    keep_withheld: bool = False

    keep_runs: Annotated[int, Meta(ge=1)] = 30
    turn_degrees: Annotated[float, Meta(gt=0, le=30)] = 5.0

    workers: int | None = None
    scheduler: Text | None = None
    memory_limit: Text | None = None
    cluster_timeout: float = Execution.cluster_timeout
    tls_ca_file: Text | None = None
    tls_cert: Text | None = None
    tls_key: Text | None = None

    def point_filter(self) -> PointFilter:
        return PointFilter.parse(
            self.classes, self.intensity, self.z, self.height, self.keep_withheld, streets=True
        )

    def crs_name(self) -> str | None:
        return f"EPSG:{self.crs}" if isinstance(self.crs, int) else self.crs

    def column_names(self) -> tuple[str, ...] | None:
        names = self.columns.split(",") if isinstance(self.columns, str) else self.columns
        return None if names is None else tuple(name.strip() for name in names)

    def execution(self) -> Execution:
        return Execution(**{field.name: getattr(self, field.name) for field in fields(Execution)})


def read_config(path: str | os.PathLike[str], **overrides: Any) -> Config:
    """Read and check the file at `path`. `overrides` are options given on the command line."""
    try:
        settings = _spell_keys(_read_toml(Path(path)))
        if isinstance(settings.get("inputs"), str):
            settings["inputs"] = [settings["inputs"]]
        config = _anchor(_convert(settings), Path(path).absolute().parent)
        config = _override(config, overrides)
        config.point_filter()
        config.execution()
        if config.radius is not None and config.sites is None:
            raise UsageError("radius applies to the places of a sites file; add sites or remove it")
    except UsageError as error:
        # The filters speak of command-line options, which are keys here.
        message = re.sub(r"--(?=[a-z])", "", str(error))
        raise UsageError(f"{os.fspath(path)}: {message}") from None
    return config


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise UsageError(f"over {MAX_BYTES >> 20} MB is too large for a configuration")
        return tomllib.loads(text)
    except OSError as error:
        raise UsageError(f"cannot read the configuration ({error.strerror})") from None
    except UnicodeDecodeError:
        raise UsageError("the text is not UTF-8, as TOML must be; save it as UTF-8") from None
    except RecursionError:
        raise UsageError("its lists are nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"not valid TOML: {error}; {_remedy(text, str(error))}") from None


def _remedy(text: str, complaint: str) -> str:
    """The likeliest cure for the line complained of, which is not quoted: it may hold a secret."""
    number = re.search(r"line (\d+)", complaint)
    line = text.split("\n")[int(number[1]) - 1] if number else text
    if "overwrite" in complaint:
        return "give each key once"
    if line.startswith("```"):
        return "remove the ``` lines, which were copied along with the text"
    if re.search("[“”‘’„]", line):
        return 'use straight "quotes", not curly ones'
    if re.search("[\u00a0\u200b\ufeff]", line):
        return "the line holds an invisible character or a no-break space; type it again"
    if "\\" in line:
        return _WINDOWS_PATHS
    return 'write key = "text", key = 2.5, key = true or key = [2, 17], and # before a comment'


def _spell_keys(table: dict[str, Any]) -> dict[str, Any]:
    """Accept keys in any case and with hyphens, as the options are spelt."""
    settings = {}
    for typed, value in table.items():
        key = re.sub(r"[-\s]+", "_", typed.strip(" -").lower())
        if isinstance(value, dict):
            raise UsageError(f"[{typed}] is a table, but every key belongs at the top; remove it")
        if key not in Config.__struct_fields__:
            raise UsageError(f"unknown key {typed!r}; {_suggest(key)}")
        if key in settings:
            raise UsageError(f"{key} is given twice, in different spellings; keep one")
        settings[key] = value
    return settings


def _suggest(key: str) -> str:
    known = Config.__struct_fields__
    related = [name for name in known if len(name) > 2 and (name in key or key in name)]
    close = difflib.get_close_matches(key, known, 1, 0.7) or sorted(related, key=len)
    return f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"


def _convert(settings: dict[str, Any]) -> Config:
    if missing := [key for key in ("inputs", "store", "out") if key not in settings]:
        raise UsageError(f'{", ".join(missing)} must be given, as in {missing[0]} = "folder"')
    if empty := [key for key, value in settings.items() if value in ("", [], [""])]:
        raise UsageError(f"{empty[0]} is empty; give it a value, or remove it if it is optional")
    try:
        return msgspec.convert(settings, Config, strict=False)
    except msgspec.ValidationError as error:
        expected, _, key = str(error).replace(" | null", "").replace("`", "").partition(" - at $.")
        raise UsageError(f"the value of {key} is wrong. {expected}") from None


def _anchor(config: Config, folder: Path) -> Config:
    paths = {key: _locate(path, folder) for key in _PATH_KEYS if (path := getattr(config, key))}
    inputs = [_locate(path, folder) for path in config.inputs]
    if PurePosixPath(paths["out"]).is_relative_to(paths["store"]):
        raise UsageError("out is the same folder as store, or lies in it; give each its own")
    if isinstance(config.area, str) and not is_typed_area(config.area):
        paths["area"] = _locate(config.area, folder)
    return msgspec.structs.replace(config, inputs=inputs, **paths)


def _locate(path: str, folder: Path) -> str:
    if re.search(r"[\x00-\x1f]", path):
        raise UsageError(f"a path holds a control character; {_WINDOWS_PATHS}")
    if "://" in path:
        return path
    try:
        os.fsencode(path)
    except UnicodeEncodeError:
        raise UsageError(f"this locale cannot spell {path!a}; set LC_ALL=C.UTF-8") from None
    return str(folder / os.path.expanduser(path))


def _override(config: Config, overrides: dict[str, Any]) -> Config:
    """An option replaces its key, and naming one place to compute drops the other's keys."""
    given = {key: value for key, value in overrides.items() if value is not None}
    if "workers" in given:
        given = dict.fromkeys(("scheduler", "tls_ca_file", "tls_cert", "tls_key")) | given
    if given.get("scheduler"):
        given = dict.fromkeys(("workers", "memory_limit")) | given
    return msgspec.structs.replace(config, **given)
