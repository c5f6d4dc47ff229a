// Tracks by union-find. A match that would put two keypoints of one image into a track is passed
// over, so a few wrong matches cannot join everything into one.
#include <bitset>

#include "disjoint_sets.hpp"
#include "stages.hpp"

namespace annex::sfm {
namespace {

class TrackJoiner {
 public:
  explicit TrackJoiner(const Capture& capture)
      : imageOf_(capture.imageOf),
        isExact_(capture.images.size() <= kBits),
        sets_(imageOf_.size()),
        slots_(imageOf_.size(), -1),
        next_(imageOf_.size()),
        marks_(capture.images.size(), -1) {
    std::iota(next_.begin(), next_.end(), 0);
  }

  void join(const cv::Vec2i& match) {
    int a = sets_.rootOf(match[0]);
    int b = sets_.rootOf(match[1]);
    if (a == b) return;
    if (slots_[a] < 0) std::swap(a, b);
    if (slots_[a] < 0) {
      slots_[a] = countOf(images_);
      images_.emplace_back(bitOf(a));
    }
    Images& own = images_[slots_[a]];
    const Images added = slots_[b] < 0 ? bitOf(b) : images_[slots_[b]];
    if ((own & added).any() && (isExact_ || shareAnImage(a, b))) return;
    own |= added;
    sets_.attach(b, a);
    std::swap(next_[a], next_[b]);
  }

  Tracks finish() {
    Tracks tracks;
    for (int root = 0; root < countOf(slots_); ++root) {
      if (slots_[root] < 0 || sets_.rootOf(root) != root) continue;
      forMembers(root, [&](int keypoint) { tracks.keypoints.push_back(keypoint); });
      std::sort(tracks.keypoints.begin() + tracks.starts.back(), tracks.keypoints.end());
      tracks.close();
    }
    return tracks;
  }

 private:
  // A set's images, by their numbers modulo this.
  static constexpr size_t kBits = 512;
  using Images = std::bitset<kBits>;

  Images bitOf(int keypoint) const { return Images().set(imageOf_[keypoint] % kBits); }

  template <typename Visit>
  void forMembers(int root, Visit visit) const {
    visit(root);
    for (int member = next_[root]; member != root; member = next_[member]) visit(member);
  }

  bool shareAnImage(int a, int b) {
    bool isShared = false;
    ++mark_;
    forMembers(a, [&](int keypoint) { marks_[imageOf_[keypoint]] = mark_; });
    forMembers(b,
               [&](int keypoint) { isShared = isShared || marks_[imageOf_[keypoint]] == mark_; });
    return isShared;
  }

  const std::vector<int>& imageOf_;
  bool isExact_;
  DisjointSets sets_;
  std::vector<int> slots_;  // of a root in images_, or -1 while it is alone
  std::vector<Images> images_;
  std::vector<int> next_;  // each set is a ring
  std::vector<int64_t> marks_;
  int64_t mark_ = 0;
};

}  // namespace

Tracks joinMatches(const Capture& capture,
                   const std::vector<const std::vector<cv::Vec2i>*>& lists) {
  TrackJoiner joiner(capture);
  for (const std::vector<cv::Vec2i>* list : lists) {
    for (const cv::Vec2i& match : *list) joiner.join(match);
  }
  return joiner.finish();
}

Tracks chooseTracks(const Capture& capture, const Tracks& tracks, int perImage, int longest) {
  // Ties are broken by a hash, since the order of keypoints follows their place or their size.
  std::vector<std::pair<uint64_t, int>> ranked(tracks.count());
  for (int track = 0; track < tracks.count(); ++track)
    ranked[track] = {
        uint64_t{1} * std::min(tracks.lengthOf(track), longest) << 32 | track * 2654435761U, track};
  std::sort(ranked.rbegin(), ranked.rend());
  // Each cell of a grid over the image has its own allowance, or one well-textured object would get
  // it all.
  constexpr int kGrid = 4;
  const auto cellOf = [&](int keypoint) {
    const int image = capture.imageOf[keypoint];
    const cv::Size2f size = capture.cameras[capture.cameraOf[image]].size;
    const auto along = [](float share) {
      return share > 0 ? static_cast<int>(std::min(share, 0.99F) * kGrid) : 0;
    };
    return (image * kGrid + along(capture.pixels[keypoint].y / size.height)) * kGrid +
           along(capture.pixels[keypoint].x / size.width);
  };
  std::vector<int> taken(capture.images.size() * kGrid * kGrid);
  const auto isWanted = [&](int keypoint) {
    return taken[cellOf(keypoint)] * kGrid * kGrid < perImage;
  };
  Tracks chosen;
  for (const auto& [rank, track] : ranked) {
    const int* wanted = std::find_if(tracks.begin(track), tracks.end(track), isWanted);
    if (wanted == tracks.end(track)) continue;
    const int length = tracks.lengthOf(track);
    const int kept = std::min(length, longest);
    const int64_t offset = (wanted - tracks.begin(track)) * kept % length;
    for (int i = 0; i < kept; ++i) {
      chosen.keypoints.push_back(tracks.begin(track)[(int64_t{i} * length + offset) / kept]);
      ++taken[cellOf(chosen.keypoints.back())];
    }
    chosen.close();
  }
  return chosen;
}

}  // namespace annex::sfm
