import pickle
import re

import numpy as np
import pytest

from cvannex.search import Hex, Searcher


def test_matches_are_those_of_re(kind, rng):
    data = rng.choice(np.frombuffer(b"abAB", np.uint8), 5003)
    searcher = pickle.loads(
        pickle.dumps(Searcher(["abba", Hex("61 [1-2] 42 42"), b"bbbbb"], ignore_case=True))
    )
    expected = sorted(
        (found.start(), number)
        for number, pattern in enumerate([b"(?i:abba)", b"a..?BB", b"(?i:bbbbb)"])
        for found in re.finditer(b"(?=%s)" % pattern, data.tobytes())
    )
    assert list(zip(*map(kind.read, searcher.find(kind(data))), strict=True)) == expected
    assert searcher.count(kind(data)) == searcher.count(data.tobytes()) == len(expected)
    assert len(searcher.find(kind(data[:0])).offsets) == 0


def test_files_and_lists(tmp_path):
    (tmp_path / "rules.yar").write_text(
        'rule r { strings: $a = "key" wide $b = /x+/ condition: $a }'
    )
    (tmp_path / "dïsk").write_bytes(b"..." + "key".encode("utf-16-le"))
    with pytest.warns(UserWarning) as notes:
        searcher = Searcher.from_file(tmp_path / "rules.yar")
    assert any("$b" in str(note.message) for note in notes) and "$a" in searcher.names[0]
    assert searcher.find_in_file(tmp_path / "dïsk").offsets.tolist() == [3]
    with pytest.raises(FileNotFoundError):
        searcher.find_in_file(tmp_path / "absent")
    with pytest.raises(TypeError, match="find_in_file"):
        searcher.find("dïsk")


def test_folders_and_split_images(tmp_path):
    (tmp_path / "disk.001").write_bytes(bytes(1021) + b"nee")
    (tmp_path / "disk.002").write_bytes(b"dle" + bytes(509))
    (tmp_path / "note.txt").write_bytes(b"a needle")
    searcher = Searcher("needle")
    found = {path: hits.offsets.tolist() for path, hits in searcher.find_in_paths(tmp_path).items()}
    assert found == {str(tmp_path / "disk.001"): [1021], str(tmp_path / "note.txt"): [2]}
    assert searcher.find_in_file(tmp_path / "disk.001").offsets.tolist() == [1021]
    assert list(searcher.find_in_paths(tmp_path, raw=True)) == [str(tmp_path / "note.txt")]


def test_a_flat_array_of_over_two_gib(kind_with_streams):
    xp = kind_with_streams.module
    where = {"device": "cuda"} if kind_with_streams.name == "torch" else {}
    data = xp.zeros(2**31 + 99, dtype=xp.uint8, **where)
    data[-2:] = 65
    assert kind_with_streams.read(Searcher("AA").find(data).offsets).tolist() == [2**31 + 97]
