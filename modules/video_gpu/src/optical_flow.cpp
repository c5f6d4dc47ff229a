// annex::calcOpticalFlowPyrLK: checks the arguments, and gives them to the GPU's kernels or to
// OpenCV.
#include <annex/detail/error.hpp>
#include <annex/video_gpu.hpp>

#include "pyramid.hpp"

namespace annex {
namespace video {
namespace {

using detail::require;

constexpr const char* kOwner = "calcOpticalFlowPyrLK";

// An image, or the images of a pyramid without their gradients.
struct GivenLevels {
  GivenLevels(cv::InputArray image, const char* name)
      : array(image), isPyramid(image.isMatVector()) {
    if (isPyramid) image.getMatVector(levels);
    const bool hasGradients = levels.size() > 1 && levels[1].depth() == CV_16S;
    for (size_t i = 0; hasGradients && 2 * i < levels.size(); ++i) levels[i] = levels[2 * i];
    if (hasGradients) levels.resize(levels.size() / 2);
    require(!image.empty() && !first().empty(), name, " is empty");
    detail::requireFrame(first(), name);
  }

  cv::_InputArray first() const { return isPyramid ? cv::_InputArray(levels[0]) : array; }

  cv::InputArray array;
  bool isPyramid;
  std::vector<cv::Mat> levels;
};

int pointsIn(cv::InputArray array, const char* name) {
  if (array.empty()) return 0;
  const cv::Size size = array.size();
  const bool isList = array.channels() == 2 ? std::min(size.width, size.height) == 1
                                            : array.channels() == 1 && size.width == 2;
  if (!isList || array.depth() != CV_32F)
    detail::reject(kOwner, ": ", name, " is ", detail::sizeText(size), " ",
                   cv::typeToString(array.type()), " but must be a list of points of two CV_32F");
  return static_cast<int>(array.total() * array.channels() / 2);
}

#ifdef ANNEX_WITH_CUDA
// Of a row or a column.
template <typename T>
Strided<T> itemsOf(const GpuMat& list) {
  return {reinterpret_cast<T*>(list.data), list.rows == 1 ? sizeof(T) : list.step};
}

// A column in host memory is uploaded as a row, which needs no pitch.
GpuMat pointsOnGpu(cv::InputArray points, Stream& stream) {
  if (detail::onDevice(points) || !points.isContinuous())
    return detail::acquireInput(points, stream, "calcOpticalFlowPyrLK: the points");
  return GpuMat(points.getMat().reshape(2, 1), stream);
}

std::array<Pyramid, 2> pyramidsOf(const std::array<GivenLevels, 2>& images, cv::Size window,
                                  int maxLevel, Stream& stream) {
  int levels = std::min(maxLevel, kMostLevels - 1) + 1;
  for (const GivenLevels& image : images)
    levels = image.isPyramid ? std::min(levels, static_cast<int>(image.levels.size()))
                             : levelsFor(image.array.size(), window, levels - 1);
  std::array<Pyramid, 2> pyramids;
  std::vector<Pyramid*> unfinished;
  for (int i = 0; i < 2; ++i) {
    pyramids[i].reserve(levels);
    pyramids[i].emplace_back(images[i].first(), window, stream, "calcOpticalFlowPyrLK: an image");
    for (int level = 1; images[i].isPyramid && level < levels; ++level) {
      require(!images[i].levels[level].empty() &&
                  images[i].levels[level].type() == images[i].first().type(),
              kOwner, ": level ", level,
              " of a pyramid is empty, or has another type than the first");
      pyramids[i].emplace_back(images[i].levels[level], window, stream,
                               "calcOpticalFlowPyrLK: a level");
    }
    if (!images[i].isPyramid) unfinished.push_back(&pyramids[i]);
  }
  if (!unfinished.empty()) extend(unfinished, levels, stream);
  return pyramids;
}

// Results for the host come back in one copy.
void runOnGpu(Flow flow, cv::InputArray starts, bool hasGuesses, cv::InputOutputArray ends,
              cv::OutputArray status, cv::OutputArray errors, Stream& stream) {
  const GpuMat given = pointsOnGpu(starts, stream);
  const GpuMat guessed = hasGuesses ? pointsOnGpu(ends, stream) : given;
  flow.starts = itemsOf<const Place>(given);
  flow.guesses = itemsOf<const Place>(guessed);
  cv::InputArray shape = hasGuesses ? static_cast<cv::InputArray>(ends) : starts;
  const int count = flow.count;
  if (detail::onDevice(ends) && detail::onDevice(status) &&
      (detail::onDevice(errors) || !errors.needed())) {
    flow.ends = itemsOf<Place>(
        detail::Output(ends, shape.size(), shape.type(), stream, "calcOpticalFlowPyrLK: nextPts")
            .mat());
    flow.status = itemsOf<uint8_t>(
        detail::Output(status, {1, count}, CV_8U, stream, "calcOpticalFlowPyrLK: status").mat());
    if (errors.needed())
      flow.errors = itemsOf<float>(
          detail::Output(errors, {1, count}, CV_32F, stream, "calcOpticalFlowPyrLK: err").mat());
    return findFlow(detail::contextOf(stream), flow);
  }
  GpuMat all(1, 3 * count + detail::divUp(count, 4), CV_32F, stream);
  flow.ends = {all.ptr<Place>(), sizeof(Place)};
  flow.errors = {errors.needed() ? all.ptr<float>() + 2 * count : nullptr, sizeof(float)};
  flow.status = {reinterpret_cast<uint8_t*>(all.ptr<float>() + 3 * count), 1};
  findFlow(detail::contextOf(stream), flow);
  cv::Mat host = detail::onHost(all, stream);
  const cv::Mat found(shape.size(), shape.type(), host.data);
  detail::deliver(ends.fixedType() ? found.reshape(2, count) : found, ends, stream,
                  "calcOpticalFlowPyrLK: nextPts");
  detail::deliver(cv::Mat(count, 1, CV_32F, host.ptr<float>() + 2 * count), errors, stream,
                  "calcOpticalFlowPyrLK: err");
  detail::deliver(cv::Mat(count, 1, CV_8U, host.ptr<float>() + 3 * count), status, stream,
                  "calcOpticalFlowPyrLK: status");
}
#endif

}  // namespace
}  // namespace video

void calcOpticalFlowPyrLK(cv::InputArray prevImg, cv::InputArray nextImg, cv::InputArray prevPts,
                          cv::InputOutputArray nextPts, cv::OutputArray status, cv::OutputArray err,
                          cv::Size winSize, int maxLevel, cv::TermCriteria criteria, int flags,
                          double minEigThreshold, Stream& stream) {
  using namespace video;
  detail::requireRange(kOwner, "the window's width", winSize.width, 3, 1024);
  detail::requireRange(kOwner, "the window's height", winSize.height, 3, 1024);
  detail::requireRange(kOwner, "maxLevel", maxLevel, 0, INT_MAX);
  const int count = pointsIn(prevPts, "prevPts");
  detail::requireRange(kOwner, "the number of points", count, 0, 1 << 28);
  if (count == 0) {
    for (const cv::_OutputArray* output :
         {static_cast<const cv::_OutputArray*>(&nextPts), &status, &err})
      detail::releaseOutput(*output);
    return;
  }
  const bool hasGuesses = (flags & cv::OPTFLOW_USE_INITIAL_FLOW) != 0;
  require(!hasGuesses || pointsIn(nextPts, "nextPts") == count, kOwner,
          ": OPTFLOW_USE_INITIAL_FLOW needs nextPts to have the ", count, " points of prevPts");
  const std::array<GivenLevels, 2> images{
      {{prevImg, "calcOpticalFlowPyrLK: prevImg"}, {nextImg, "calcOpticalFlowPyrLK: nextImg"}}};
  const cv::_InputArray first = images[0].first();
  const cv::_InputArray second = images[1].first();
  if (first.size() != second.size() || first.type() != second.type())
    detail::reject(kOwner, ": prevImg is ", detail::sizeText(first.size()), " ",
                   cv::typeToString(first.type()), " but nextImg is ",
                   detail::sizeText(second.size()), " ", cv::typeToString(second.type()));

  // OpenCV needs about as long for a point as for 3,000 pixels of the pyramids, and none for those
  // if they are given.
  constexpr int kLeastPoints = 40;
  const size_t leastPixels = count >= kLeastPoints ? 0
                             : images[0].isPyramid ? SIZE_MAX
                                                   : 3000 * (kLeastPoints - count);
  if (!detail::goesToGpu(first, leastPixels, stream)) {
    const auto hostImage = [&](const GivenLevels& image) {
      return image.isPyramid ? cv::Mat() : detail::onHost(image.array, stream);
    };
    const cv::Mat previous = hostImage(images[0]);
    const cv::Mat next = hostImage(images[1]);
    cv::Mat ends = hasGuesses ? detail::onHost(nextPts, stream).clone() : cv::Mat();
    cv::Mat found;
    cv::Mat errors = cv::Mat::zeros(count, 1, CV_32F);
    cv::calcOpticalFlowPyrLK(previous.empty() ? prevImg : previous, next.empty() ? nextImg : next,
                             detail::onHost(prevPts, stream).clone(), ends, found,
                             err.needed() ? cv::_OutputArray(errors) : cv::_OutputArray(), winSize,
                             std::min(maxLevel, kMostLevels - 1), criteria, flags, minEigThreshold);
    detail::deliver(nextPts.fixedType() ? ends.reshape(2, count) : ends, nextPts, stream,
                    "calcOpticalFlowPyrLK: nextPts");
    detail::deliver(found, status, stream, "calcOpticalFlowPyrLK: status");
    return detail::deliver(errors, err, stream, "calcOpticalFlowPyrLK: err");
  }
#ifdef ANNEX_WITH_CUDA
  const std::array<Pyramid, 2> pyramids = pyramidsOf(images, winSize, maxLevel, stream);
  Flow flow = flowBetween(pyramids[0], pyramids[1], winSize);
  if ((criteria.type & cv::TermCriteria::COUNT) != 0)
    flow.iterations = std::clamp(criteria.maxCount, 0, 100);
  if ((criteria.type & cv::TermCriteria::EPS) != 0)
    flow.squaredEpsilon = static_cast<float>(std::pow(std::clamp(criteria.epsilon, 0.0, 10.0), 2));
  flow.leastEigenvalue = static_cast<float>(minEigThreshold);
  flow.givesEigenvalues = (flags & cv::OPTFLOW_LK_GET_MIN_EIGENVALS) != 0;
  flow.count = count;
  runOnGpu(flow, prevPts, hasGuesses, nextPts, status, err, stream);
#endif
}

}  // namespace annex
