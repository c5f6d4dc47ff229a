#include "sift/engine.hpp"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include <annex/detail/buffer.hpp>
#include <annex/detail/cuda/graph.hpp>

#include "sift/cuda/stages.hpp"

namespace annex::sift {
namespace {

using detail::DeviceScope;
using detail::LaunchQueue;
using detail::Priority;
using SideQueues = detail::ReplayedGraph::SideQueues;

// Whether two plans launch the same kernels with the same arguments.
bool launchesAlike(const Plan& a, const Plan& b) {
  const auto key = [](const Plan& plan) {
    const ScaleSpace& s = plan.space;
    const Thresholds& t = plan.thresholds;
    return std::tie(s.data, s.layers, s.octaveCount, s.firstOctave, s.octaves[0].width,
                    s.octaves[0].height, s.resampling.step, s.reportedOrigin, t.pixel, t.contrast,
                    t.edge, t.sigma, t.weighsBySize);
  };
  const auto sameTaps = [](const Taps& x, const Taps& y) {
    return std::equal(std::begin(x.weights), std::end(x.weights), std::begin(y.weights));
  };
  return key(a) == key(b) &&
         std::equal(a.filters.begin(), a.filters.end(), b.filters.begin(), sameTaps);
}

class CudaEngine final : public Engine {
 public:
  void prepare(detail::Context& context, const Plan& plan, int listSize) override {
    context_ = &context;
    stream_ = detail::cudaStreamOf(context);

    detail::BufferLayout layout;
    const size_t planes = layout.add<float>(plan.floats);
    const size_t counters = layout.add<cuda::Counters>(1);
    const size_t claimed = layout.add<uint32_t>(listSize > 0 ? plan.floats / 32 : 0);
    const size_t extrema = layout.add<Extremum>(detail::offsetOf(cuda::kExtremaLists, listSize));
    const size_t points = layout.add<Keypoint>(listSize);
    const size_t weaknesses = layout.add<uint32_t>(listSize);
    const size_t buckets = layout.add<uint16_t>(listSize);
    const size_t byBucket = layout.add<int>(listSize);
    const size_t places = layout.add<int>(listSize);
    const size_t byGroup = layout.add<int>(detail::offsetOf(cuda::kCostGroups, listSize));
    if (!memory_ || memory_->size() < layout.bytes()) memory_.emplace(context, layout.bytes());
    detail::Buffer& memory = *memory_;
    memory.beginWrite(context);

    Plan placed = plan;
    placed.space.data = memory.data<float>(planes);
    if (listSize != lists_.size || !launchesAlike(placed, plan_)) graph_.reset();
    plan_ = std::move(placed);
    bytesToClear_ = extrema - (planes + sizeof(float) * plan.floats);
    lists_ = {memory.data<cuda::Counters>(counters),
              memory.data<uint32_t>(claimed),
              listSize,
              memory.data<Extremum>(extrema),
              memory.data<Keypoint>(points),
              memory.data<uint32_t>(weaknesses),
              memory.data<uint16_t>(buckets),
              memory.data<int>(byBucket),
              memory.data<int>(places),
              memory.data<int>(byGroup)};
  }

  // The kernels that touch the caller's arrays stay outside the graph, so the graph depends only on
  // the plan and on `search`. The first of those kernels runs while the host launches the graph.
  void buildScaleSpace(const Image& image, Search search) override {
    const DeviceScope scope(context_->device());
    if (plan_.space.octaveCount == 0) {
      clearLists(stream_);
      return;
    }
    buildFirstPlane(image);
    if (std::exchange(search_, search) != search) graph_.reset();
    graph_.run(stream_, [&](const LaunchQueue& main, const SideQueues& side) {
      buildOctaves(search, main, side);
    });
  }

  void select(int maxFeatures, View<const uint8_t> mask, const KeypointList& out) override {
    const DeviceScope scope(context_->device());
    mostKept_ = maxFeatures > 0 ? std::min(maxFeatures, out.capacity) : out.capacity;
    if (mask.data != nullptr) {
      cuda::applyMask(mask, lists_, stream_);
      mostKept_ = 0;
    }
    cuda::select(lists_, maxFeatures, out, stream_);
  }

  void describe(const KeypointList& keypoints, const DescriptorRows& out) override {
    const DeviceScope scope(context_->device());
    cuda::describe(plan_.space, keypoints, out, mostKept_, lists_, stream_);
  }

 private:
  void clearLists(const LaunchQueue& queue) const {
    queue.clear(plan_.space.data + plan_.floats, bytesToClear_);
  }

  // Downsampling leaves the padding beyond the plane's width unwritten, but the descriptor of a
  // keypoint that the caller provided reads there. It discards the values; this is for initcheck.
  static void clearPadding(const Plane& halved, const LaunchQueue& queue) {
    if (halved.pitch == halved.width) return;
    queue.clear(halved.row(0) + halved.width, sizeof(float) * (halved.pitch - halved.width),
                halved.height, sizeof(float) * halved.pitch);
  }

  void buildFirstPlane(const Image& image) {
    View<const uint8_t> grey = image.pixels;
    std::optional<detail::Buffer> converted;
    if (image.channels > 1) {
      grey.step = grey.cols;
      grey.data = converted.emplace(*context_, grey.step * grey.rows).data();
      cuda::convertToGrey(image, {converted->data(), grey.step, grey.rows, grey.cols}, stream_);
    }
    const ScaleSpace& space = plan_.space;
    const cuda::Blur blur{space.plane(0, 0), {}, false, true};
    if (space.firstOctave < 0) {
      cuda::blurDoubled(grey, space.resampling, plan_.filters[0], blur, stream_);
    } else {
      const Plane unblurred = space.plane(0, 1);  // free until the next step
      cuda::resample(grey, space.resampling, unblurred, stream_);
      cuda::blurPlane(unblurred, plan_.filters[0], blur, stream_);
    }
  }

  // The blurs that the next octave depends on form a chain. Each octave's last two layers and its
  // search for extrema branch off from it. The first octave's branch has the lowest priority, and
  // fills the GPU while the rest works on the small octaves.
  void buildOctaves(Search search, const LaunchQueue& main, const SideQueues& side) const {
    const ScaleSpace& space = plan_.space;
    const auto branchOf = [&](int octave) {
      return side(octave, octave > 0 ? Priority::High : Priority::Normal);
    };
    const LaunchQueue chain = side(kMaxOctaves, Priority::High);
    chain.waitFor(main);
    clearLists(main);
    for (int octave = 0; octave < space.octaveCount; ++octave) {
      blurLayers(octave, 1, space.layers, chain);

      const LaunchQueue branch = branchOf(octave);
      branch.waitFor(main);
      branch.waitFor(chain);
      blurLayers(octave, space.layers + 1, space.layers + 2, branch);
      if (search != Search::None) {
        cuda::findExtrema(space, octave, plan_.thresholds, lists_, branch);
      } else if (octave > 0) {
        clearPadding(space.plane(octave, 0), branch);
      }
    }
    const LaunchQueue first = branchOf(0);
    const LaunchQueue last = branchOf(space.octaveCount - 1);
    for (int octave = 1; octave + 1 < space.octaveCount; ++octave) last.waitFor(branchOf(octave));
    if (search != Search::None) {
      cuda::assignAngles(space, 0, search == Search::Upright, lists_, first);
      cuda::assignAngles(space, 1, search == Search::Upright, lists_, last);
    }
    main.waitFor(first);
    main.waitFor(last);
  }

  void blurLayers(int octave, int first, int last, const LaunchQueue& queue) const {
    const ScaleSpace& space = plan_.space;
    for (int layer = first; layer <= last; ++layer) {
      const bool startsNext = layer == space.layers && octave + 1 < space.octaveCount;
      const cuda::Blur blur{space.plane(octave, layer),
                            startsNext ? space.plane(octave + 1, 0) : Plane{}, layer % 2 == 1,
                            octave == 0};
      cuda::blurPlane(space.plane(octave, layer - 1), plan_.filters[layer], blur, queue);
    }
  }

  detail::Context* context_ = nullptr;
  cudaStream_t stream_ = nullptr;
  std::optional<detail::Buffer> memory_;
  Plan plan_;
  Search search_ = Search::None;
  cuda::Lists lists_{};
  int mostKept_ = 0;
  size_t bytesToClear_ = 0;
  detail::ReplayedGraph graph_;
};

}  // namespace

std::unique_ptr<Engine> makeCudaEngine() { return std::make_unique<CudaEngine>(); }

}  // namespace annex::sift
