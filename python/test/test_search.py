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
