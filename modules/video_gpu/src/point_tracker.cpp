// PointTracker: the same steps through the GPU's kernels, or through OpenCV.
#include <opencv2/imgproc.hpp>

#include <annex/detail/device_array.hpp>
#include <annex/detail/error.hpp>
#include <annex/video_gpu.hpp>

#include "pyramid.hpp"

namespace annex {

using video::RoundTrip;
using video::Track;
using video::TrackList;

static_assert(sizeof(Track) == sizeof(TrackedPoint) &&
              offsetof(Track, id) == offsetof(TrackedPoint, id));

struct PointTracker::State {
  TrackList list() const {
    return {reinterpret_cast<Track*>(points.data),
            reinterpret_cast<video::TrackCounts*>(count.data), options.maxPoints};
  }

  video::TrackRules rules() const {
    return {size.width, size.height,
            static_cast<float>(options.maxBackwardError * options.maxBackwardError),
            static_cast<float>(std::max(options.minDistance, 1.0))};
  }

  // Both fill this state's list, which is empty, from the last one.
  void followOnCpu(const State& last, cv::Mat frame, Stream& stream) {
    if (frame.channels() > 1) cv::cvtColor(frame, frame, cv::COLOR_BGR2GRAY);
    if (frame.isSubmatrix()) frame = frame.clone();
    cv::buildOpticalFlowPyramid(frame, hostPyramid, options.winSize, options.maxLevel);
    const TrackList before = last.list();
    const TrackList after = list();
    video::TrackCounts& counts = *after.counts;
    cv::Mat mask(size, CV_8U, 255);
    if (before.counts != nullptr) counts.started = before.counts->started;
    if (before.counts != nullptr && before.counts->used > 0) {
      std::vector<cv::Point2f> places[3];
      std::vector<uchar> found[2];
      for (int i = 0; i < before.counts->used; ++i)
        places[0].emplace_back(before.tracks[i].point.x, before.tracks[i].point.y);
      cv::calcOpticalFlowPyrLK(last.hostPyramid, hostPyramid, places[0], places[1], found[0],
                               cv::noArray(), options.winSize, options.maxLevel);
      cv::calcOpticalFlowPyrLK(hostPyramid, last.hostPyramid, places[1], places[2], found[1],
                               cv::noArray(), options.winSize, options.maxLevel);
      for (int i = 0; i < before.counts->used; ++i) {
        const RoundTrip trip{{places[1][i].x, places[1][i].y},
                             {places[2][i].x, places[2][i].y},
                             found[0][i],
                             found[1][i]};
        if (!rules().keeps(before.tracks[i], trip)) continue;
        after.tracks[counts.used++] = video::TrackRules::continued(before.tracks[i], trip);
        rules().clearAround(trip.there, {mask.data, mask.step, mask.rows, mask.cols});
      }
    }
    std::vector<cv::Point2f> corners;
    if (counts.used < after.capacity)
      annex::goodFeaturesToTrack(frame, corners, after.capacity - counts.used, options.qualityLevel,
                                 options.minDistance, mask, /*blockSize=*/3,
                                 /*useHarrisDetector=*/false, /*k=*/0, stream);
    for (const cv::Point2f& corner : corners) {
      after.tracks[counts.used++] = {{corner.x, corner.y}, {corner.x, corner.y}, counts.started, 0};
      counts.started = video::idAfter(counts.started, 1);
    }
  }

  void followOnGpu([[maybe_unused]] const State& last, [[maybe_unused]] cv::InputArray frame,
                   [[maybe_unused]] Stream& stream) {
#ifdef ANNEX_WITH_CUDA
    detail::Context& context = detail::contextOf(stream);
    GpuMat grey = detail::Frame::grey(frame, {}, stream, "PointTracker: frame").memory;
    // The caller may write the next frame over this one.
    if (detail::onDevice(frame) && frame.channels() == 1) grey = GpuMat(grey, stream);
    pyramid.emplace_back(grey, cv::Size(), stream, "PointTracker: frame");
    video::extend({&pyramid}, video::levelsFor(size, options.winSize, options.maxLevel), stream);
    GpuMat mask;
    if (!last.pyramid.empty()) {
      for (const detail::Frame& level : last.pyramid)
        detail::acquireInput(level.memory, stream, "PointTracker: the last frame");
      const TrackList before = last.list();
      const detail::Array<RoundTrip> memory(context, options.maxPoints);
      RoundTrip* trips = memory.data();
      const auto follow = [&](video::Flow flow, video::Strided<const video::Place> starts,
                              video::Place* ends, uint8_t* status) {
        flow.count = options.maxPoints;
        flow.used = &before.counts->used;
        flow.starts = flow.guesses = starts;
        flow.ends = {ends, sizeof(RoundTrip)};
        flow.status = {status, sizeof(RoundTrip)};
        video::findFlow(context, flow);
      };
      follow(video::flowBetween(last.pyramid, pyramid, options.winSize),
             {&before.tracks->point, sizeof(Track)}, &trips->there, &trips->hasArrived);
      follow(video::flowBetween(pyramid, last.pyramid, options.winSize),
             {&trips->there, sizeof(RoundTrip)}, &trips->back, &trips->hasReturned);
      mask.create(size, CV_8U, stream);
      mask.setTo(255, stream);
      video::continueTracks(context, rules(), before, trips, list(), detail::viewOf<uint8_t>(mask));
    }
    detail::CornerSearch search{pyramid[0].plane,
                                false,
                                detail::viewOf<const uint8_t>(mask),
                                options.qualityLevel,
                                options.minDistance,
                                3,
                                false,
                                0,
                                0,
                                {},
                                {}};
    search.setGradient(3);
    const detail::Array<detail::Corner> corners(context, options.maxPoints);
    const detail::Array<int> found(context, 1);
    search.run(context, corners.data(), options.maxPoints, found.data());
    video::startTracks(context, corners.data(), found.data(), list());
#endif
  }

  TrackerOptions options;
  cv::Size size;
  GpuMat points;
  GpuMat count;
  video::Pyramid pyramid;
  std::vector<cv::Mat> hostPyramid;
};

PointTracker::PointTracker(const TrackerOptions& options)
    : state_(new State{options, {}, {}, {}, {}, {}}) {
  const char* owner = "PointTracker";
  detail::requireRange(owner, "maxPoints", options.maxPoints, 1, 1e6);
  detail::requireRange(owner, "qualityLevel", options.qualityLevel, 1e-12, 1);
  detail::requireRange(owner, "minDistance", options.minDistance, 0, UINT16_MAX);
  detail::requireRange(owner, "the window's width", options.winSize.width, 3, 1024);
  detail::requireRange(owner, "the window's height", options.winSize.height, 3, 1024);
  detail::requireRange(owner, "maxLevel", options.maxLevel, 0, video::kMostLevels - 1);
  detail::requireRange(owner, "maxBackwardError", options.maxBackwardError, 0, UINT16_MAX);
}

PointTracker::PointTracker(PointTracker&& other) noexcept = default;
PointTracker& PointTracker::operator=(PointTracker&& other) noexcept = default;
PointTracker::~PointTracker() = default;

void PointTracker::track(cv::InputArray frame, Stream& stream) {
  detail::require(!frame.empty(), "PointTracker: the frame is empty");
  detail::requireFrame(frame, "PointTracker: frame");
  if (!state_->size.empty() && frame.size() != state_->size)
    detail::reject("PointTracker: the frame is ", detail::sizeText(frame.size()),
                   " but the last was ", detail::sizeText(state_->size));
  for (const GpuMat* last : {&state_->points, &state_->count})
    detail::acquireInput(*last, stream, "PointTracker: the last frame");
  State next{state_->options,        frame.size(), {state_->options.maxPoints, 6, CV_32F, stream},
             {1, 2, CV_32S, stream}, {},           {}};
  next.count.setTo(0, stream);
  detail::goesToGpu(frame, 0, stream)
      ? next.followOnGpu(*state_, frame, stream)
      : next.followOnCpu(*state_, detail::onHost(frame, stream), stream);
  *state_ = std::move(next);
}

const GpuMat& PointTracker::points() const { return state_->points; }
const GpuMat& PointTracker::count() const { return state_->count; }

std::vector<TrackedPoint> PointTracker::download(Stream& stream) const {
  if (count().empty()) return {};
  const int used = detail::onHost(count(), stream).at<int>(0);
  const cv::Mat rows = detail::onHost(points().rowRange(0, used), stream);
  const auto* first = reinterpret_cast<const TrackedPoint*>(rows.data);
  return {first, first + used};
}

}  // namespace annex
