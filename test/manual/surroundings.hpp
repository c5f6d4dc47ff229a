// What the examples of the manual take as given.
#pragma once

#include <iostream>

#include <opencv2/imgcodecs.hpp>

#include <annex/features2d_gpu.hpp>

extern cv::Mat image, descriptors, descriptors1, descriptors2, query, train, frames, a, b;
extern annex::GpuMat gpuImage, matrices, rhs, disk;
extern annex::GpuFeatures queryFeatures, trainFeatures;
extern annex::Stream stream;
extern std::vector<cv::KeyPoint> keypoints, keypoints1, keypoints2;
extern std::vector<cv::Point2f> points1, points2;
extern std::vector<cv::Point3f> scenePoints;
extern std::vector<cv::Mat> images, descriptorsPerImage;
extern std::vector<std::vector<cv::KeyPoint>> keypointsPerImage;
extern std::vector<cv::Matx33d> cameras;
extern std::vector<std::string> paths;
extern std::vector<int> lengths;

void store(size_t index, const std::vector<cv::KeyPoint>& points, const cv::Mat& rows);
