// The condition estimate around the general normal equations, and the QR that follows them.
#include <vector>

#include <annex/detail/cuda/executor.cuh>

#include "cuda/kernels.hpp"
#include "least_squares.hpp"

namespace annex::linalg::cuda {
namespace {

// A block per part. That of a system which the normal equations have solved returns at once.
template <typename T, int Threads>
__global__ void __launch_bounds__(Threads) qrKernel(const __grid_constant__ QrLevel<T> level) {
  detail::awaitPreviousKernel();
  QrPart<T, detail::ThreadGroup<Threads>>(level, static_cast<int>(blockIdx.x)).run();
}

}  // namespace

template <typename T>
void writeProbes(detail::Context& context, const Systems<T>& normal, View<T> sides) {
  detail::CudaExecutor{context}.forEach(
      sides.rows, ANNEX_TASK(int row) {
        const int y = row % normal.order();
        const T root = sqrt(normal.damperOf(row / normal.order())(normal.matrices(row, y)));
        for (int probe = 0; probe < kProbes; ++probe)
          sides(row, sides.cols - kProbes + probe) = root * probeEntry<T>(probe, y);
      });
}

template <typename T>
void takeSolutions(detail::Context& context, const Systems<T>& normal, View<T> x) {
  detail::CudaExecutor{context}.forEachTeam(
      normal.count(), ANNEX_TASK(Team team, int index) {
        const Damper<T> damper = normal.damperOf(index);
        int doubts = 0;
        for (int y = team.rank(); y < normal.order(); y += team.size()) {
          const int row = index * normal.order() + y;
          const T diagonal = damper(normal.matrices(row, y));
          for (int col = 0; col < normal.x.cols; ++col) {
            const T value = normal.x(row, col);
            if (col < x.cols) x(row, col) = value;
            const bool isGood = col < x.cols ? isInRange(value * diagonal, diagonal)
                                             : allowsNormalEquations(value, diagonal);
            doubts |= isGood ? 0 : 1;
          }
        }
        if (team.sum(doubts) > 0 && hasQr(damper) && team.rank() == 0)
          normal.status(index, 0) = kIllConditioned;
      });
}

template <typename T>
void solveFailuresByQr(detail::Context& context, const Systems<T>& systems) {
  // The host does not know how many have failed, so a large batch shares its work space in turns.
  constexpr size_t kMostDoubles = 1 << 24;
  constexpr int kWide = 256;
  const int width = systems.order() + systems.x.cols;
  const size_t doubles = detail::offsetOf(systems.order() + QrLevel<T>::kBlockRows, width);
  const auto atOnce = static_cast<int>(detail::greater<size_t>(kMostDoubles / doubles, 1));
  for (int first = 0, count = 0; first < systems.count(); first += count) {
    count = detail::lesser(atOnce, systems.count() - first);
    std::vector<detail::Array<double>> memory;
    solveByQr(
        systems, first, count,
        [&](size_t size) { return memory.emplace_back(context, size).data(); },
        [&](const QrLevel<T>& level, int items) {
          const bool isWide = width > 2 * detail::kWarpSize;
          detail::launch(isWide ? qrKernel<T, kWide> : qrKernel<T, detail::kWarpSize>,
                         {dim3(items), dim3(isWide ? kWide : detail::kWarpSize)},
                         detail::cudaStreamOf(context), level);
        });
  }
}

template void writeProbes(detail::Context&, const Systems<float>&, View<float>);
template void writeProbes(detail::Context&, const Systems<double>&, View<double>);
template void takeSolutions(detail::Context&, const Systems<float>&, View<float>);
template void takeSolutions(detail::Context&, const Systems<double>&, View<double>);
template void solveFailuresByQr(detail::Context&, const Systems<float>&);
template void solveFailuresByQr(detail::Context&, const Systems<double>&);

}  // namespace annex::linalg::cuda
