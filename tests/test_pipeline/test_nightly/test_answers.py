import pytest

from pipeline.nightly.answers import Answers


def obtain(folder, keys):
    """Which keys had to be computed, in a new run."""
    answers, computed = Answers(str(folder), "method"), []

    def compute(new):
        computed.extend(keys[i] for i in new)
        return enumerate(map(str.upper, computed))

    assert answers.obtain([("letter", key) for key in keys], str, compute) == list(keys.upper())
    assert answers.count("letter") == (len(computed), len(keys) - len(computed))
    answers.tidy()
    return "".join(sorted(computed))


def test_only_unknown_answers_are_computed(tmp_path):
    assert [obtain(tmp_path, keys) for keys in ("abc", "cba", "abcd")] == ["abc", "", "d"]


def test_answers_from_before_a_failure_are_kept(tmp_path):
    def fail(indices):
        yield 0, "A"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Answers(str(tmp_path), "method").obtain([("letter", "a"), ("letter", "b")], str, fail)
    assert obtain(tmp_path, "ab") == "b"


@pytest.mark.parametrize("damage", [lambda pack: pack[:-1], lambda pack: pack.replace(b"A", b"Z")])
def test_a_damaged_pack_is_computed_again(tmp_path, damage):
    obtain(tmp_path, "ab")
    (pack,) = tmp_path.iterdir()
    pack.write_bytes(damage(pack.read_bytes()))
    assert [obtain(tmp_path, "ab") for _ in range(2)] == ["ab", ""]


def test_unused_answers_are_dropped_and_other_files_are_not(tmp_path):
    (tmp_path / "mine.pack").write_text("mine")
    assert [obtain(tmp_path, keys) for keys in ("ab", "cd", "ab")] == ["ab", "cd", "ab"]
    assert len(list(tmp_path.iterdir())) == 2
    assert (tmp_path / "mine.pack").read_text() == "mine"
