#include "cuda/factorization.hpp"

#include <annex/detail/cuda/runtime.hpp>
#include <annex/detail/device_array.hpp>
#include <annex/detail/error.hpp>

#include "cuda/libraries.hpp"

namespace annex::linalg {
namespace cuda {
namespace {

int knob(const char* name, int value) {
  const char* text = getenv(name);
  return text ? atoi(text) : value;
}

bool fitsShared(size_t bytes) {
  constexpr size_t kStaticBytes = 16;
  return bytes + kStaticBytes <=
         static_cast<size_t>(detail::deviceAttribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
}

template <typename T>
void factorWithCuSolver(Context& context, const Batch<T>& batch) {
  cudaStream_t stream = detail::cudaStreamOf(context);
  const detail::Array<int> info(context, batch.count());
  moveTriangle(Triangle::MirrorLower, batch.src, batch.dst, stream);
  Libraries<T>::factorUpper(context, batch.dst, info.data());
  moveTriangle(Triangle::UpperToLower, readOnly(batch.dst), batch.dst, stream);
  settleStatus(batch.dst, info.data(), batch.status, stream);
}

// Above this order, the large products go to tensor cores.
template <typename T>
int largestUnblocked() {
  return knob("K_DIRECT", std::is_same_v<T, float> ? 2560 : 1536);
}

template <typename T>
TiledShape shapeFor(const Batch<T>& batch, const CholeskyOptions& options) {
  const auto either = [](int chosen, int usual) { return chosen > 0 ? chosen : usual; };
  // Small tiles start sooner, and large ones load less.
  const double elements = 1.0 * batch.count() * batch.order() * batch.order();
  const bool large = elements > 1500 * 1500 && fitsShared(tiledSharedBytes<T>(64));
  const TiledShape shape{either(options.blocks, knob("K_BLOCKS", 4) * detail::multiprocessors()),
                         either(options.threads, knob("K_THREADS", 128)),
                         either(options.tile, knob("K_TILE", large ? 64 : 32))};
  detail::require(fitsShared(tiledSharedBytes<T>(shape.tile)), "cholesky: options.tile is ",
                  shape.tile, ", which needs ", tiledSharedBytes<T>(shape.tile),
                  " bytes of shared memory; this GPU has less");
  return shape;
}

// Halves the columns again and again: the left half is factored, then taken off the right half in
// one product. So nearly all the work is in a few deep products.
template <typename T>
class Blocked {
 public:
  Blocked(Context& context, const Batch<T>& batch, const TiledShape& shape)
      : context_(context),
        stream_(detail::cudaStreamOf(context)),
        batch_(batch),
        shape_(shape),
        width_(batch.order() <= largestUnblocked<T>()
                   ? batch.order()
                   : detail::roundUp(knob("K_PANEL", 256), shape.tile)),
        panels_(detail::divUp(batch.order(), width_)),
        countersPerPanel_(tiledCounters(batch.order(), batch.count(), shape.tile)),
        counters_(context, countersPerPanel_ * panels_) {}

  void run() {
    detail::fillBytes(counters_.data(), 0, counters_.bytes(), stream_);
    if (panels_ > 1 && batch_.src.data != batch_.dst.data) {
      moveTriangle(Triangle::CopyLower, batch_.src, batch_.dst, stream_);
      batch_.src = readOnly(batch_.dst);
    }
    if (std::is_same_v<T, float> && panels_ > 1 && hasSplitUpdate() && knob("K_SPLIT", 1))
      split_ = {context_, splitBytes(0, panels_)};
    factor(0, panels_);
  }

 private:
  int columnOf(int panel) const { return std::min(panel * width_, batch_.order()); }

  size_t splitBytes(int first, int end) const {
    if (end - first == 1) return 0;
    const int middle = (first + end) / 2;
    return std::max({splitUpdateBytes(batch_.order() - columnOf(middle), (middle - first) * width_),
                     splitBytes(first, middle), splitBytes(middle, end)});
  }

  // Of panels.
  void factor(int first, int end) {
    if (end - first == 1) {
      return factorTiled(batch_, columnOf(first), columnOf(end), shape_,
                         counters_.data() + countersPerPanel_ * first, stream_);
    }
    const int middle = (first + end) / 2;
    factor(first, middle);
    update(columnOf(first), columnOf(middle), columnOf(end));
    factor(middle, end);
  }

  // Of columns.
  void update(int first, int middle, int end) {
    const View<T> all = batch_.dst;
    const int order = batch_.order();
    View<const T> panel{all.row(middle) + first, all.step, order - middle, middle - first};
    View<T> target{all.row(middle) + middle, all.step, order - middle, end - middle};
    if constexpr (std::is_same_v<T, float>) {
      if (split_.size() > 0) {
        for (int i = 0; i < batch_.count(); ++i) {
          splitUpdate(panel.rowRange(i * order, panel.rows),
                      target.rowRange(i * order, target.rows), split_.data(), stream_);
        }
        return;
      }
    }
    Libraries<T>::update(context_, panel, target, batch_.count(), order);
  }

  Context& context_;
  cudaStream_t stream_;
  Batch<T> batch_;
  TiledShape shape_;
  int width_;
  int panels_;
  size_t countersPerPanel_;
  detail::Array<unsigned> counters_;
  detail::Array<uint8_t> split_;
};

}  // namespace

template <typename T>
void factorBatch(Context& context, const Batch<T>& batch, const CholeskyOptions& options) {
  if (options.method == CholeskyOptions::Method::CuSolver)
    return factorWithCuSolver(context, batch);
  if (options.blocks + options.threads + options.tile == 0) {
    cudaStream_t stream = detail::cudaStreamOf(context);
    if (batch.order() <= kLargestSmallOrder) return factorSmall(batch, stream);
    if (fitsShared(mediumSharedBytes<T>(batch.order()))) return factorMedium(batch, stream);
  }
  Blocked<T>(context, batch, shapeFor(batch, options)).run();
}

template void factorBatch(Context&, const Batch<float>&, const CholeskyOptions&);
template void factorBatch(Context&, const Batch<double>&, const CholeskyOptions&);

}  // namespace cuda

bool cudaTileFits(int tile, bool isDouble) {
  return cuda::fitsShared(isDouble ? cuda::tiledSharedBytes<double>(tile)
                                   : cuda::tiledSharedBytes<float>(tile));
}

}  // namespace annex::linalg
