"""Turns a folder of photographs into a COLMAP database: make_database.py FOLDER DATABASE"""

import sys

import cvannex

summary = cvannex.match_collection(sys.argv[1], sys.argv[2], max_features=2048)
print(f"{len(summary.verified_pairs)} verified pairs among {len(summary.images)} images")
