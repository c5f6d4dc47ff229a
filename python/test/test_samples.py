import pathlib
import runpy
import sys

import pytest

ROOT = pathlib.Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("match_images", [ROOT / "data/shapes.png", ROOT / "data/shapes-turned.png"], "inliers"),
        ("make_database", [ROOT / "data", "a.db"], " verified pairs among 4"),
        ("find_regimes", [], "[200 400]"),
        ("minimize", [], "at 1.50"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_sample(name, arguments, expected, monkeypatch, capsys, tmp_path):
    pytest.importorskip("cv2")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(ROOT / f"samples/python/{name}.py")
    assert expected in capsys.readouterr().out
