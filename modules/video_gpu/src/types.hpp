// The plain data that the drivers give the kernels. Each function enqueues work.
#pragma once

#include <annex/detail/corner_search.hpp>

namespace annex::video {

using detail::ImagePlane;
using detail::View;

// A side of 65,535 is down to 2 after so many.
constexpr int kMostLevels = 16;

struct Place {
  float x;
  float y;
};

// Every `step` bytes.
template <typename T>
struct Strided {
  T* data;
  size_t step;

  ANNEX_HD T& operator[](int i) const { return View<T>{data, step, 0, 0}(i, 0); }
};

// cv::pyrDown of one image or two, which have one size.
void halveImages(detail::Context& context, const ImagePlane* from, const ImagePlane* to, int images,
                 int channels);

struct Flow {
  ImagePlane previous[kMostLevels];
  ImagePlane next[kMostLevels];
  int levels;
  int channels;
  int width;  // of the window
  int height;
  int iterations;
  float squaredEpsilon;
  float leastEigenvalue;
  bool givesEigenvalues;

  int count;
  const int* used;  // if not null, how many of those
  Strided<const Place> starts;
  Strided<const Place> guesses;
  Strided<Place> ends;
  Strided<uint8_t> status;
  Strided<float> errors;  // may be null
};

void findFlow(detail::Context& context, const Flow& flow);

// The layout of TrackedPoint.
struct Track {
  Place point;
  Place previous;
  int id;
  int age;
};

struct TrackCounts {
  int used;
  int started;
};

// Ids start again at 0 after 2^31.
ANNEX_HD int idAfter(int id, int more) {
  return static_cast<int>((static_cast<unsigned>(id) + more) & 0x7fffffffU);
}

// Where a point went, and where it went from there when it was tracked back.
struct RoundTrip {
  Place there;
  Place back;
  uint8_t hasArrived;
  uint8_t hasReturned;
};

struct TrackRules {
  int cols;
  int rows;
  float squaredBackwardError;
  float distance;

  ANNEX_HD bool keeps(const Track& track, const RoundTrip& trip) const {
    const float dx = trip.back.x - track.point.x;
    const float dy = trip.back.y - track.point.y;
    const bool isInside = trip.there.x >= 0 && trip.there.y >= 0 &&
                          trip.there.x <= static_cast<float>(cols - 1) &&
                          trip.there.y <= static_cast<float>(rows - 1);
    return trip.hasArrived != 0 && trip.hasReturned != 0 && isInside &&
           dx * dx + dy * dy <= squaredBackwardError;
  }

  ANNEX_HD static Track continued(const Track& track, const RoundTrip& trip) {
    return {trip.there, track.point, track.id, track.age + 1};
  }

  // Clears the pixels of `mask` that are too near a point for a new corner. One of `threads` does
  // its share.
  ANNEX_HD void clearAround(Place point, View<uint8_t> mask, int thread = 0,
                            int threads = 1) const {
    const int left = detail::greater(static_cast<int>(point.x - distance), 0);
    const int right = detail::lesser(static_cast<int>(point.x + distance), cols - 1);
    for (int y = detail::greater(static_cast<int>(point.y - distance), 0);
         y <= detail::lesser(static_cast<int>(point.y + distance), rows - 1); ++y) {
      for (int x = left + thread; x <= right; x += threads) {
        const float dx = static_cast<float>(x) - point.x;
        const float dy = static_cast<float>(y) - point.y;
        if (dx * dx + dy * dy < distance * distance) mask(y, x) = 0;
      }
    }
  }
};

struct TrackList {
  Track* tracks;
  TrackCounts* counts;
  int capacity;
};

// Writes the tracks that go on to `after`, and clears the mask around them.
void continueTracks(detail::Context& context, const TrackRules& rules, const TrackList& before,
                    const RoundTrip* trips, const TrackList& after, View<uint8_t> mask);
// As many as there is room for.
void startTracks(detail::Context& context, const detail::Corner* corners, const int* count,
                 const TrackList& list);

}  // namespace annex::video
