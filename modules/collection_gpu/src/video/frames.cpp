// The path of the view is cut into stretches of equal length, and each gives its sharpest frame.
#include <deque>
#include <fstream>
#include <future>
#include <set>
#include <utility>

#include <opencv2/imgcodecs.hpp>

#include <annex/collection_gpu.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>

#include "video/motion.hpp"

namespace annex {
namespace {

using collection::FrameSketch;

// In longer sides of the frame. Neighbours then share nearly all of their view, and have parallax.
constexpr double kStretch = 0.06;
constexpr size_t kFramesInFlight = 6;

// Our frames have this comment after their JFIF header, which tells them from the user's.
constexpr std::string_view kComment{
    "\xff\xfe\x00\x0f"
    "cvannex frame",
    17};
constexpr std::streamoff kCommentOffset = 20;

struct Measured {
  cv::Mat pixels;
  double path;  // since the first frame
  double sharpness;
};

// Calls visit(number, Measured) for each frame. Returns false if that does.
template <typename Visit>
bool measureFrames(const VideoSource& video, Visit visit) {
  const VideoSource::Reader read = video.open();
  std::deque<std::pair<cv::Mat, std::future<FrameSketch>>> waiting;
  collection::MotionMeter meter;
  double path = 0;
  int number = 0;
  for (bool hasMore = true; hasMore || !waiting.empty();) {
    cv::Mat frame;
    hasMore = hasMore && read(frame);
    if (hasMore) {
      detail::require(!frame.empty() && (frame.type() == CV_8UC1 || frame.type() == CV_8UC3),
                      video.name, ": frames must be grey or BGR, with 8 bits");
      waiting.emplace_back(frame,
                           std::async(std::launch::async, [frame] { return FrameSketch(frame); }));
      if (waiting.size() < kFramesInFlight) continue;
    }
    if (waiting.empty()) break;
    const FrameSketch sketch = waiting.front().second.get();
    path += meter.advanceTo(sketch);
    if (!visit(number++, Measured{waiting.front().first, path, sketch.sharpness})) return false;
    waiting.pop_front();
  }
  detail::require(number > 0, video.name, ": is damaged, or is not a video that can be read");
  return true;
}

// For each frame of all the videos, its place in stretches, such that `count` stretches have a
// frame.
std::vector<double> spreadOver(const std::vector<double>& paths, int count) {
  const auto frames = static_cast<int>(paths.size());
  count = std::min(count, frames);
  std::vector<double> places(frames);
  for (int i = 0, stretch = -1; i < frames; ++i) {
    // A little of the time counts too, which shares out a video in which nothing moves.
    const double wanted = count * (paths[i] + 1e-6 * i) / (paths.back() + 1e-6 * frames);
    stretch =
        std::clamp(static_cast<int>(wanted), std::max(stretch, count - (frames - i)), stretch + 1);
    places[i] = std::clamp<double>(wanted, stretch, stretch + 0.999);
  }
  return places;
}

// Keeps the best frame of the present stretch, and writes it on another thread when that ends.
class FrameWriter {
 public:
  explicit FrameWriter(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void offer(const std::string& video, int number, const Measured& frame, double place) {
    if (std::exchange(stretch_, std::floor(place)) != std::floor(place)) endStretch();
    // A frame near the middle is preferred, which keeps the chosen ones evenly apart.
    const double score = frame.sharpness * (1 - 0.3 * std::abs(place - stretch_ - 0.5));
    if (!best_.empty() && score <= bestScore_) return;
    best_ = frame.pixels;
    bestScore_ = score;
    bestName_ = cv::format("%s-%06d.jpg", video.c_str(), number);
  }

  void endStretch() {
    if (best_.empty()) return;
    for (; writing_.size() >= kFramesInFlight; writing_.pop_front()) writing_.front().get();
    writing_.push_back(std::async(
        std::launch::async, [pixels = std::exchange(best_, {}), path = folder_ / bestName_] {
          std::vector<uchar> bytes;
          cv::imencode(".jpg", pixels, bytes, {cv::IMWRITE_JPEG_QUALITY, 95});
          bytes.insert(bytes.begin() + kCommentOffset, kComment.begin(), kComment.end());
          detail::writeFile(path, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
        }));
    names_.push_back(bestName_);
  }

  std::vector<std::string> finish() {
    endStretch();
    for (std::future<void>& written : writing_) written.get();
    return names_;
  }

 private:
  std::filesystem::path folder_;
  double stretch_ = -1;
  cv::Mat best_;
  double bestScore_ = 0;
  std::string bestName_;
  std::deque<std::future<void>> writing_;
  std::vector<std::string> names_;
};

bool isNamedAsFrame(const std::string& name, const std::set<std::string>& videos) {
  const size_t dash = name.rfind('-');
  const size_t end = name.find_first_not_of("0123456789", dash + 1);
  return dash != std::string::npos && videos.count(name.substr(0, dash)) > 0 &&
         end != std::string::npos && end - dash > 6 && name.substr(end) == ".jpg";
}

// The names of the frames that an earlier call wrote. Throws if another file is named like one.
std::set<std::string> earlierFrames(const std::string& folder,
                                    const std::set<std::string>& videos) {
  std::set<std::string> names;
  std::error_code isMissing;
  for (const auto& entry : std::filesystem::directory_iterator(folder, isMissing)) {
    if (!isNamedAsFrame(entry.path().filename(), videos)) continue;
    std::string comment(kComment.size(), 0);
    if (entry.is_regular_file())
      std::ifstream(entry.path(), std::ios::binary)
          .seekg(kCommentOffset)
          .read(comment.data(), kComment.size());
    detail::require(comment == kComment, entry.path().string(),
                    ": was not written by cvannex, and would be replaced or removed; move it away, "
                    "or name another folder for the frames");
    names.insert(entry.path().filename());
  }
  return names;
}

}  // namespace

std::vector<std::string> extractFrames(const std::vector<VideoSource>& videos,
                                       const std::string& folder, int count,
                                       const ProgressCallback& progress) {
  detail::requireRange("extractFrames", "count", count, 0, 500000);
  std::set<std::string> names;
  for (const VideoSource& video : videos) {
    detail::require(
        !video.name.empty() && video.name[0] != '.' && video.name.find('/') == std::string::npos,
        "'", video.name, "' cannot start the name of a frame");
    detail::require(names.insert(video.name).second, "two videos have the name ", video.name,
                    ", which their frames would share; rename one");
  }
  std::set<std::string> stale = earlierFrames(folder, names);
  int64_t done = 0;
  const auto report = [&](const char* unit, size_t total) {
    ++done;
    return !progress || progress({done, static_cast<int64_t>(total), 0, unit});
  };
  std::vector<double> paths;
  for (size_t i = 0; i < videos.size() && count > 0; ++i) {
    const double start = paths.empty() ? 0 : paths.back() + kStretch;
    const auto note = [&](int /*number*/, const Measured& frame) {
      paths.push_back(start + frame.path);
      return report("frames measured", 0);
    };
    if (!measureFrames(videos[i], note)) return {};
  }
  const std::vector<double> places = spreadOver(paths, count);

  FrameWriter writer(folder);
  done = 0;
  for (const VideoSource& video : videos) {
    const auto offer = [&](int number, const Measured& frame) {
      std::error_code error;
      if (done == 0) std::filesystem::create_directories(folder, error);
      detail::require(!error, folder, ": ", error.message());
      writer.offer(video.name, number, frame,
                   places.empty() ? frame.path / kStretch
                                  : places[std::min<size_t>(done, places.size() - 1)]);
      return report("frames read", places.size());
    };
    if (!measureFrames(video, offer)) return {};
    if (places.empty()) writer.endStretch();
  }
  std::vector<std::string> written = writer.finish();
  for (const std::string& name : written) stale.erase(name);
  for (const std::string& name : stale)
    std::filesystem::remove(std::filesystem::path(folder) / name);
  return written;
}

}  // namespace annex
