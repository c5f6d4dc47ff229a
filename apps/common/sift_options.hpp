// The flags that choose how the programs extract features.
#pragma once

#include <climits>

#include <CLI/CLI.hpp>

#include <annex/features2d_gpu.hpp>

namespace annex::apps {

class SiftOptions {
 public:
  void declare(CLI::App& app) {
    app.add_option("--max-features", maxFeatures_,
                   "Keep the strongest N of each image; 0 keeps all")
        ->check(CLI::Range(0, INT_MAX));
    app.add_option("--contrast-threshold", contrastThreshold_,
                   "Lower finds more keypoints, as in dim or soft images")
        ->capture_default_str()
        ->check(CLI::Range(0.0, 1.0));
    app.add_flag("--fast", fast_, "The real-time mode, whose features are not OpenCV's");
    app.add_option("--image-scale", imageScale_, "Size of the first octave relative to the image")
        ->check(CLI::Range(0.5, 2.0));
    app.add_option("--filter-scale", filterScale_, "Factor on the width of the filters")
        ->check(CLI::Range(0.25, 1.0));
    app.add_flag("--root", root_, "RootSIFT descriptors");
    app.add_flag("--upright", upright_, "Give every keypoint the angle 0");
  }

  cv::Ptr<SIFT> create(int descriptorType) const {
    auto sift = fast_ ? SIFT::createFast(maxFeatures_, descriptorType)
                      : SIFT::create(maxFeatures_, 3, 0.04, 10, 1.6, descriptorType);
    if (imageScale_ != 0) sift->setImageScale(imageScale_);
    if (filterScale_ != 0) sift->setFilterScale(filterScale_);
    sift->setContrastThreshold(contrastThreshold_);
    sift->setRootSift(root_);
    sift->setUpright(upright_);
    return sift;
  }

 private:
  int maxFeatures_ = 0;
  double contrastThreshold_ = 0.04;
  bool fast_ = false;
  double imageScale_ = 0;  // 0 leaves the mode's own
  double filterScale_ = 0;
  bool root_ = false;
  bool upright_ = false;
};

}  // namespace annex::apps
