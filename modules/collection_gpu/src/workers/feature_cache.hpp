// The features that a worker keeps in its back end's memory.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include <annex/features2d_gpu.hpp>

namespace annex::collection {

// The extractor leaves the first two members. The first task that needs the image makes the rest.
struct CachedImage {
  cv::Mat keypoints;  // as in Features; without columns until they are loaded
  GpuFeatures onDevice;

  std::once_flag prepared;
  double scale = 1;                 // from the photograph's pixels to those of `points`
  std::vector<cv::Point2f> points;  // free of lens distortion, if that is known
};

// Drops the image that was used longest ago. For several threads.
class FeatureCache {
 public:
  explicit FeatureCache(size_t capacity) : capacity_(capacity) {}

  // A new, empty entry if the image has none.
  std::shared_ptr<CachedImage> entryOf(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = places_.find(name); found != places_.end()) {
      byAge_.splice(byAge_.end(), byAge_, found->second);
      return byAge_.back().second;
    }
    if (byAge_.size() == capacity_) {
      places_.erase(byAge_.front().first);
      byAge_.pop_front();
    }
    places_[name] = byAge_.emplace(byAge_.end(), name, std::make_shared<CachedImage>());
    return byAge_.back().second;
  }

 private:
  using Entries = std::list<std::pair<std::string, std::shared_ptr<CachedImage>>>;

  size_t capacity_;
  std::mutex mutex_;
  Entries byAge_;
  std::unordered_map<std::string, Entries::iterator> places_;
};

}  // namespace annex::collection
