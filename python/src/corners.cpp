// ORB, FAST, corners and optical flow. Keypoints leave as rows with the bytes of a cv::KeyPoint.
#include <mutex>

#include <annex/video_gpu.hpp>

#include "arrays.hpp"
#include "module.hpp"

namespace annex::python {
namespace {

class Orb {
 public:
  Orb(int features, double scaleFactor, int levels, int edge, int firstLevel, int samples,
      int score, int patchSize, int threshold)
      : orb_(ORB::create(features, static_cast<float>(scaleFactor), levels, edge, firstLevel,
                         samples, static_cast<ORB::ScoreType>(score), patchSize, threshold)) {}

  void setScaleFactor(double value) const { orb_->setScaleFactor(value); }

  std::pair<Array, Array> detect(const Array& image, const Array& mask, bool describes,
                                 Queue& queue) const {
    std::vector<cv::KeyPoint> keypoints;
    Array descriptors = queue.output();
    orb_->detectAndCompute(image.in(), mask.in(), keypoints,
                           describes ? descriptors.out() : cv::_OutputArray(), false,
                           queue.stream());
    return {Queue().give(rowsOf(keypoints, CV_32F)), std::move(descriptors)};
  }

  // The indices of the keypoints that are kept, and their descriptors.
  std::pair<std::vector<int>, Array> compute(const Array& image, const Array& rows,
                                             Queue& queue) const {
    std::vector<cv::KeyPoint> keypoints = keypointsOf(rows, queue);
    for (size_t i = 0; i < keypoints.size(); ++i) keypoints[i].class_id = static_cast<int>(i);
    Array descriptors = queue.output();
    orb_->detectAndCompute(image.in(), cv::noArray(), keypoints, descriptors.out(), true,
                           queue.stream());
    std::vector<int> kept(keypoints.size());
    std::transform(keypoints.begin(), keypoints.end(), kept.begin(),
                   [](const cv::KeyPoint& point) { return point.class_id; });
    return {kept, std::move(descriptors)};
  }

  std::vector<std::pair<Array, Array>> detectAll(const std::vector<const Array*>& images,
                                                 Queue& queue) const {
    std::vector<GpuMat> frames;
    frames.reserve(images.size());
    for (const Array* image : images) frames.push_back(queue.onBackend(*image));
    std::vector<GpuFeatures> found;
    orb_->detectAndComputeAsync(frames, {}, found, queue.stream());
    std::vector<std::pair<Array, Array>> results;
    for (const GpuFeatures& features : found) {
      cv::Mat_<int> count;
      features.count.download(count, queue.stream());
      results.emplace_back(queue.give(features.keypoints.rowRange(0, count(0))),
                           queue.give(features.descriptors.rowRange(0, count(0))));
    }
    return results;
  }

 private:
  cv::Ptr<ORB> orb_;
};

Array fastCorners(const Array& image, const Array& mask, int threshold, bool suppresses, int type,
                  Queue& queue) {
  std::vector<cv::KeyPoint> keypoints;
  FastFeatureDetector::create(threshold, suppresses,
                              static_cast<FastFeatureDetector::DetectorType>(type))
      ->detect(image.in(), keypoints, mask.in(), queue.stream());
  return Queue().give(rowsOf(keypoints, CV_32F));
}

std::pair<Array, Array> goodFeatures(const Array& image, int most, double quality, double distance,
                                     const Array& mask, int block, int gradient, bool usesHarris,
                                     double k, Queue& queue) {
  std::pair found(queue.output(), queue.output());
  annex::goodFeaturesToTrack(image.in(), found.first.out(), most, quality, distance, mask.in(),
                             found.second.out(), block, gradient, usesHarris, k, queue.stream());
  return found;
}

std::tuple<Array, Array, Array> opticalFlow(const Array& previous, const Array& next,
                                            const Array& starts, const Array& guesses,
                                            std::pair<int, int> window, int maxLevel,
                                            std::tuple<int, int, double> criteria, int flags,
                                            double leastEigenvalue, Queue& queue) {
  Array ends = queue.output();
  Array status = queue.output();
  Array errors = queue.output();
  if (ends.isOnDevice) queue.onBackend(guesses).copyTo(ends.device, queue.stream());
  if (!ends.isOnDevice) ends.host = guesses.host.clone();
  annex::calcOpticalFlowPyrLK(previous.in(), next.in(), starts.in(),
                              ends.isOnDevice ? static_cast<cv::_InputOutputArray>(ends.device)
                                              : cv::_InputOutputArray(ends.host),
                              status.out(), errors.out(), {window.first, window.second}, maxLevel,
                              std::make_from_tuple<cv::TermCriteria>(criteria), flags,
                              leastEigenvalue, queue.stream());
  return {ends, status, errors};
}

class Tracker {
 public:
  Tracker(int most, double quality, double distance, std::pair<int, int> window, int maxLevel,
          double backwardError)
      : tracker_(
            {most, quality, distance, {window.first, window.second}, maxLevel, backwardError}) {}

  Array track(const Array& frame, Queue& queue) {
    const std::scoped_lock lock(mutex_);
    tracker_.track(frame.in(), queue.stream());
    cv::Mat_<int> count;
    tracker_.count().download(count, queue.stream());
    // A copy, since the tracker reads its own at the next frame.
    return queue.result([&](cv::OutputArray rows) {
      tracker_.points().rowRange(0, count(0)).copyTo(rows, queue.stream());
    });
  }

 private:
  std::mutex mutex_;
  PointTracker tracker_;
};

}  // namespace

void bindCorners(nb::module_& module) {
  nb::class_<Orb>(module, "Orb")
      .def(nb::init<int, double, int, int, int, int, int, int, int>())
      .def("set_scale_factor", &Orb::setScaleFactor)
      .def("detect", &Orb::detect, WithoutGil())
      .def("compute", &Orb::compute, WithoutGil())
      .def("detect_all", &Orb::detectAll, WithoutGil());
  nb::class_<Tracker>(module, "Tracker")
      .def(nb::init<int, double, double, std::pair<int, int>, int, double>())
      .def("track", &Tracker::track, WithoutGil());
  module.def("fast_corners", &fastCorners, WithoutGil());
  module.def("good_features", &goodFeatures, WithoutGil());
  module.def("optical_flow", &opticalFlow, WithoutGil());
}

}  // namespace annex::python
