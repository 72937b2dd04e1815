from pathlib import Path

import pytest

from pipeline.cluster import Execution
from pipeline.config import read_config
from pipeline.errors import UsageError

CLEAN = 'inputs = ["tiles"]\nstore = "city.zarr"\nout = "results"\nkeep_runs = 7\n'


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **overrides):
        (tmp_path / "n.toml").write_bytes(text.encode(encoding))
        return read_config(tmp_path / "n.toml", **overrides)

    return read


def test_paths_are_relative_to_the_file(tmp_path, monkeypatch):
    folder = tmp_path / "[2027]"
    folder.mkdir()
    (folder / "n.toml").write_text(
        CLEAN.replace('"tiles"', '"a", "*.laz", "/b", "~/c", "s3://d/e"')
    )
    monkeypatch.chdir(tmp_path)
    config = read_config("[2027]/n.toml")
    assert config.store == f"{folder}/city.zarr"
    assert config.inputs == [
        f"{folder}/a",
        f"{tmp_path}/[2027]/*.laz",
        "/b",
        f"{Path.home()}/c",
        "s3://d/e",
    ]


@pytest.mark.parametrize(
    "area", ["1,2,3,4", "([1,3],[2,4])", "1,3,2,4 [EPSG:2154]", "POLYGON ((0 0, 1 0, 1 1, 0 0))"]
)
def test_only_an_area_that_names_a_file_is_a_path(read, tmp_path, area):
    assert read(f'{CLEAN}area = "{area}"').area == area
    assert read(f'{CLEAN}area = "polygons.gpkg"').area == f"{tmp_path}/polygons.gpkg"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("keep_runs", "Keep-Runs"),
        CLEAN.replace("keep_runs", "--keep-runs"),
        CLEAN.replace("7", '"7"'),
        CLEAN.replace('["tiles"]', "'tiles/'"),
    ],
)
def test_other_ways_to_type_it_mean_the_same(read, text):
    assert read(text) == read(CLEAN)


@pytest.mark.parametrize("typed", ["[2, 17]", '"2,17"', '["17", "2"]'])
def test_classes_are_a_list_or_the_options_text(read, typed):
    assert read(f"{CLEAN}classes = {typed}").point_filter().classes == (2, 17)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("clases = [2]", "did you mean 'classes'"),
        ("keep = 3", "did you mean 'keep_runs'"),
        ("colour = 3", "the keys are inputs, store"),
        ("[cluster]\nworkers = 2", "belongs at the top"),
        ("out = 'again'", "each key once"),
        ("KEEP-RUNS = 3", "given twice"),
        ("sites = “a.csv”", "curly"),
        ("sites = a.csv", r'line 5.*key = "text"'),
        (r'sites = "C:\Users\a.csv"', "single quotes"),
        (r'sites = "data\towns.csv"', "single quotes"),
        ("workers = 'two'", "value of workers"),
        ("workers = 0", "workers must be"),
        ("classes = [300]", r"toml: classes \[300\]"),
        ("```", "remove the ```"),
        ("sites = ''", "sites is empty"),
        ("radius = 30", "sites file"),
    ],
)
def test_a_mistake_is_named(read, line, cause):
    with pytest.raises(UsageError, match=cause) as caught:
        read(CLEAN + line)
    assert "n.toml: " in str(caught.value)


def test_missing_keys_files_and_other_encodings_are_named(read, tmp_path):
    with pytest.raises(UsageError, match="store, out must be given"):
        read("inputs = 'a'")
    with pytest.raises(UsageError, match="save it as UTF-8"):
        read(CLEAN, "utf-16")
    with pytest.raises(UsageError, match="No such file"):
        read_config(tmp_path / "absent.toml")


def test_results_cannot_lie_in_the_store(read):
    with pytest.raises(UsageError, match="give each its own"):
        read(CLEAN.replace('"results"', '"./city.zarr/results"'))


def test_a_crs_may_be_a_number_and_columns_a_text(read):
    config = read(f"{CLEAN}crs = 2154\ncolumns = 'x, y,z'")
    assert (config.crs_name(), config.column_names()) == ("EPSG:2154", ("x", "y", "z"))


def test_the_example_is_valid():
    assert read_config(Path(__file__).parents[2] / "deploy" / "nightly.toml").sites is None


def test_an_option_for_one_place_to_compute_replaces_the_other(read):
    address = "tcp://127.0.0.1:1"
    assert read(f"{CLEAN}workers = 2", scheduler=address).execution() == Execution(None, address)
    assert read(f"{CLEAN}scheduler = '{address}'", workers=3).execution() == Execution(3)
