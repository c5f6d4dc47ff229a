"""Finds the homography between two images: match_images.py A.png B.png"""

import sys

import cv2

import cvannex

sift = cvannex.SIFT_create()
images = [cv2.imread(name, cv2.IMREAD_GRAYSCALE) for name in sys.argv[1:3]]
(points1, rows1), (points2, rows2) = map(sift.detectAndComputeArrays, images)
matches, _ = cvannex.BFMatcher().ratioMatchArrays(rows1, rows2)
H, mask = cvannex.findHomography(points1[matches[:, 0], :2], points2[matches[:, 1], :2], cv2.RANSAC)
print(H, f"{mask.sum()} inliers", sep="\n")
