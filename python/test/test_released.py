"""What earlier releases saved from Python, or for NumPy, opens whole."""

import json
import os
import pathlib
import pickle

import numpy as np
import pytest

import cvannex


@pytest.fixture
def release():
    data = pathlib.Path(__file__).parents[3] / "shared/data"
    folder = pathlib.Path(os.environ.get("ANNEX_TEST_DATA", data)) / "released/3527dc5b"
    if not folder.is_dir() and not os.environ.get("ANNEX_REQUIRE_DATA"):
        pytest.skip("no released in ANNEX_TEST_DATA")
    return folder


def test_pickles(release, image):
    objects = pickle.loads((release / "objects.pickle").read_bytes())
    expected = json.loads((release / "objects.json").read_text())
    kinds = {type(value).__name__: value for value in objects.values()}
    assert len(kinds) == len(objects) == 5

    model = kinds["GaussianHMM"]
    frames, _ = model.sample(50, random_state=0)
    assert np.isfinite(model.score(frames)) and model.monitor_.history
    assert len(kinds["SIFT"].detectAndComputeArrays(image)[0]) == expected["keypoints"]
    assert kinds["BFMatcher"].match(np.uint8([[7]]), np.uint8([[0]]))[0].distance == 3
    assert kinds["Searcher"].find(b"a KEY \xff.\x1f").offsets.tolist() == [2, 6]

    session = kinds["Session"]
    for _ in range(200):
        if (points := session.ask()) is not None:
            session.tell(((points - 1) ** 2).sum(1))
    assert session.result().fun < 1e-4


def test_features(release):
    saved = np.load(release / "features.npz")
    assert saved["formatVersion"] == 1 and saved["keypoints"].shape[1] == 5
    found, _ = cvannex.BFMatcher().ratioMatchArrays(saved["descriptors"], saved["descriptors"])
    assert len(found) > 0.9 * len(saved["keypoints"]) and (found[:, 0] == found[:, 1]).all()
