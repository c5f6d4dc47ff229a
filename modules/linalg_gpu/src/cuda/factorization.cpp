#include "cuda/factorization.hpp"

#include <cmath>

#include <annex/detail/arrays.hpp>
#include <annex/detail/cuda/runtime.hpp>
#include <annex/detail/device_array.hpp>
#include <annex/detail/error.hpp>

#include "cuda/libraries.hpp"

namespace annex::linalg {
namespace cuda {
namespace {

bool fitsShared(size_t bytes) {
  constexpr size_t kStaticBytes = 16;
  return bytes + kStaticBytes <= detail::sharedMemoryPerBlock();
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

// Up to this order, one launch of the tiled kernel factors the whole matrix. Above it, the matrix
// is factored in panels, so that the large products can run on tensor cores.
template <typename T>
constexpr int kLargestUnblocked = std::is_same_v<T, float> ? 4608 : 2560;
// Panels are wider in float, where the tiled kernel comes nearer to the speed of those products.
template <typename T>
constexpr int kPanelWidth = std::is_same_v<T, float> ? 512 : 256;

template <typename T>
TiledShape shapeFor(const Batch<T>& batch, const CholeskyOptions& options) {
  const auto either = [](int chosen, int usual) { return chosen > 0 ? chosen : usual; };
  const double side = std::sqrt(batch.count()) * batch.order();
  const bool many = batch.count() >= 8;
  // With small tiles the dependent tasks can start sooner. Large tiles need fewer loads in total.
  const bool large =
      side > 2560 && (many || std::is_same_v<T, float>) && fitsShared(tiledSharedBytes<T>(64));
  // Blocks that only spin slow down the block that they wait for, so small problems get fewer
  // blocks.
  const int perMultiprocessor = many ? 4 : side > 1400 ? 2 : 1;
  if (options.blocks + options.threads + options.tile == 0 && fitsShared(columnsSharedBytes<T>())) {
    const bool isBusy = side > 2560 && (batch.count() > 1 || std::is_same_v<T, float>);
    return {(isBusy ? (batch.count() > 1 ? 3 : 2) : 1) * detail::multiprocessors(), 0, 32, true};
  }
  const TiledShape shape{either(options.blocks, perMultiprocessor * detail::multiprocessors()),
                         either(options.threads, 128), either(options.tile, large ? 64 : 32)};
  detail::require(fitsShared(tiledSharedBytes<T>(shape.tile)), "cholesky: options.tile is ",
                  shape.tile, ", which needs ", tiledSharedBytes<T>(shape.tile),
                  " bytes of shared memory; this GPU has less");
  return shape;
}

// A high-priority stream, whose blocks are scheduled before those of the caller's stream.
struct UrgentQueue {
  explicit UrgentQueue(const Context& context)
      : stream(detail::Access::highPriorityStream(context.device())) {}

  Stream stream;
};

// Blocked Cholesky with look-ahead. A panel is a range of columns that the tiled kernel factors,
// and a band is several consecutive panels. Factoring a panel is latency-bound, so each band is
// factored on a high-priority stream while the caller's stream applies the previous band's update
// to the rest of the matrix.
template <typename T>
class Blocked {
 public:
  Blocked(Context& context, const Batch<T>& batch, const TiledShape& shape, bool splits)
      : main_{context, {}},
        batch_(batch),
        shape_(shape),
        splits_(splits),
        width_(batch.order() <= kLargestUnblocked<T> ? batch.order()
                                                     : detail::roundUp(kPanelWidth<T>, shape.tile)),
        panels_(detail::divUp(batch.order(), width_)),
        countersPerPanel_(tiledCounters(batch.order(), batch.count(), shape.tile)),
        counters_(context, countersPerPanel_ * panels_) {}

  void run() {
    Context& context = main_.context;
    detail::fillBytes(counters_.data(), 0, counters_.bytes(), main_.stream());
    if (panels_ == 1) return factor(main_, 0, 1);
    // Wider bands give the products a larger inner dimension, but leave more work that is not
    // overlapped.
    const int band = (std::is_same_v<T, double> && batch_.order() > 12000 ? 4096 : 2048) / width_;
    Queue urgent{detail::contextOf(context.attached<UrgentQueue>().stream), {}};
    if (std::is_same_v<T, float> && splits_ && hasSplitUpdate()) {
      for (Queue* queue : {&main_, &urgent})
        queue->split = {context, splitUpdateBytes(batch_.order(), band * width_)};
    }
    moveTriangle(Triangle::CopyLower, batch_.src, batch_.dst, main_.stream());
    batch_.src = readOnly(batch_.dst);
    try {
      urgent.context.waitFor(context);
      for (int first = 0; first < panels_;) {
        const int end = endOfBand(first, band);
        factor(urgent, first, end);
        context.waitFor(urgent.context);
        urgent.context.waitFor(context);
        const int next = endOfBand(end, band);
        update(urgent, {first, end}, {end, next});
        update(main_, {first, end}, {next, panels_});
        first = end;
      }
    } catch (...) {
      urgent.context.synchronize();
      throw;
    }
  }

 private:
  struct Queue {
    Context& context;
    detail::Array<uint8_t> split;

    cudaStream_t stream() const { return detail::cudaStreamOf(context); }
  };

  int columnOf(int panel) const { return std::min(panel * width_, batch_.order()); }

  bool isTail(int panel) const { return batch_.order() - columnOf(panel) <= kLargestUnblocked<T>; }
  int endOfBand(int first, int band) const {
    return isTail(first) ? panels_ : std::min(first + band, panels_);
  }

  // Factors the panels from `first` to `end` by recursive halving, which gives the updates the
  // largest possible inner dimension.
  void factor(const Queue& queue, int first, int end) {
    if (end - first == 1 || (end == panels_ && isTail(first))) {
      unsigned* counters = counters_.data() + countersPerPanel_ * first;
      if (shape_.byColumns)
        return factorColumns(batch_, columnOf(first), columnOf(end), shape_.blocks, counters,
                             queue.stream());
      return factorTiled(batch_, columnOf(first), columnOf(end), shape_, counters, queue.stream());
    }
    const int middle = (first + end) / 2;
    factor(queue, first, middle);
    update(queue, {first, middle}, {middle, end});
    factor(queue, middle, end);
  }

  // The trailing update: subtracts the contribution of the `factored` panels from the `later` ones.
  void update(const Queue& queue, cv::Range factored, cv::Range later) {
    const View<T> all = batch_.dst;
    const int order = batch_.order();
    const int left = columnOf(factored.start);
    const int top = columnOf(later.start);
    if (top == order) return;
    View<const T> panel{all.row(top) + left, all.step, order - top, columnOf(factored.end) - left};
    View<T> target{all.row(top) + top, all.step, order - top, columnOf(later.end) - top};
    if constexpr (std::is_same_v<T, float>) {
      if (queue.split.size() > 0) {
        for (int i = 0; i < batch_.count(); ++i) {
          splitUpdate(panel.rowRange(i * order, panel.rows),
                      target.rowRange(i * order, target.rows), queue.split.data(), queue.stream());
        }
        return;
      }
    }
    // In float, a longer sum would absorb the small terms that follow a large one.
    const int depth = std::is_same_v<T, float> ? kPanelWidth<T> : panel.cols;
    for (int x = 0; x < panel.cols; x += depth) {
      Libraries<T>::update(
          queue.context, {panel.data + x, panel.step, panel.rows, std::min(depth, panel.cols - x)},
          target, batch_.count(), order);
    }
  }

  Queue main_;
  Batch<T> batch_;
  TiledShape shape_;
  bool splits_;
  int width_;
  int panels_;
  size_t countersPerPanel_;
  detail::Array<unsigned> counters_;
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
  Blocked<T>(context, batch, shapeFor(batch, options),
             options.method != CholeskyOptions::Method::PlainFloat)
      .run();
}

template void factorBatch(Context&, const Batch<float>&, const CholeskyOptions&);
template void factorBatch(Context&, const Batch<double>&, const CholeskyOptions&);

}  // namespace cuda

bool cudaTileFits(int tile, bool isDouble) {
  return cuda::fitsShared(isDouble ? cuda::tiledSharedBytes<double>(tile)
                                   : cuda::tiledSharedBytes<float>(tile));
}

}  // namespace annex::linalg
