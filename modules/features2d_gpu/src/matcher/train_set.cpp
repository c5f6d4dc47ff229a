#include "matcher/train_set.hpp"

#include <algorithm>
#include <climits>
#include <utility>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>

#include "matcher/engine.hpp"
#include "matcher/search.hpp"

namespace annex::match {

using detail::require;

void TrainSet::add(const cv::Mat& descriptors) { append({descriptors, {}}); }

void TrainSet::add(const GpuMat& descriptors) { append({{}, descriptors}); }

void TrainSet::append(Image image) {
  const int count = image.array().empty() ? 0 : image.array().size().height;
  require(count <= INT_MAX - rows(), "BFMatcher: the train images have over ", INT_MAX, " rows");
  if (rows() > 0) {
    cv::DMatch first(0, 0, 0);
    localise(first);
    requireAlike(image.array(), images_[first.imgIdx].array(), "the new train image",
                 "an earlier one");
  }
  images_.push_back(std::move(image));
  starts_.push_back(rows() + count);
}

TrainSet TrainSet::deepCopy() const {
  TrainSet copy;
  for (const Image& image : images_) copy.append({image.host.clone(), image.device.clone()});
  return copy;
}

GpuMat TrainSet::merged(Stream& stream) const {
  GpuMat all;
  // Device arrays are gathered by one kernel, since a copy each would cost microseconds per image.
  std::vector<RowCopy> copies;
  for (size_t i = 0; i < images_.size(); ++i) {
    const cv::_InputArray image = images_[i].array();
    const int count = starts_[i + 1] - starts_[i];
    if (count == 0) continue;
    if (count == rows()) return detail::acquireInput(image, stream, "BFMatcher: train");
    if (all.empty()) all.create(rows(), image.size().width, image.type(), stream);
    if (images_[i].device.empty()) {
      all.rowRange(starts_[i], starts_[i + 1]).upload(image, stream);
    } else {
      copies.push_back(
          {detail::viewOf<const uint8_t>(detail::acquireInput(image, stream, "BFMatcher: train")),
           detail::viewOf<uint8_t>(all).rowRange(starts_[i], count)});
    }
  }
  detail::Context& context = detail::contextOf(stream);
  engineOf(context).copyRows(context, copies, all.cols * static_cast<int>(all.elemSize()));
  return all;
}

cv::Mat TrainSet::mergeMasks(cv::InputArrayOfArrays masks, int queries) const {
  std::vector<cv::Mat> given;
  masks.getMatVector(given);
  if (std::all_of(given.begin(), given.end(), [](const cv::Mat& mask) { return mask.empty(); }))
    return {};
  require(given.size() == images(), "BFMatcher: there are ", given.size(), " masks for ", images(),
          " train images");
  if (images() == 1) return given[0];

  cv::Mat all(queries, rows(), CV_8U, cv::Scalar(1));
  for (size_t i = 0; i < given.size(); ++i) {
    const cv::Rect part(starts_[i], 0, starts_[i + 1] - starts_[i], queries);
    if (given[i].empty() || part.empty()) continue;
    require(given[i].size() == part.size() && given[i].type() == CV_8UC1, "BFMatcher: mask ", i,
            " is ", detail::sizeText(given[i].size()), " ", cv::typeToString(given[i].type()),
            " but must be ", detail::sizeText(part.size()), " CV_8UC1");
    given[i].copyTo(all(part));
  }
  return all;
}

void TrainSet::localise(cv::DMatch& match) const {
  const auto start = std::upper_bound(starts_.begin(), starts_.end(), match.trainIdx) - 1;
  match.imgIdx = static_cast<int>(start - starts_.begin());
  match.trainIdx -= *start;
}

void TrainSet::localise(std::vector<std::vector<cv::DMatch>>& lists) const {
  if (images() == 1) return;
  for (std::vector<cv::DMatch>& list : lists) {
    for (cv::DMatch& match : list) localise(match);
  }
}

}  // namespace annex::match
