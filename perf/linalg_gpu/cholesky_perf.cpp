// Factorisation beside cuSOLVER and Eigen, and the solves.
#include <cfloat>
#include <map>

#include <annex/linalg_gpu.hpp>

#include "reference/cholesky.hpp"
#include "support/matrices.hpp"
#include "support/timing.hpp"

#ifdef ANNEX_WITH_CUDA
#include <cusolverDn.h>
#endif

namespace annex::perf {
namespace {

struct Workload {
  int type;
  int count;
  int order;

  std::string name() const {
    return cv::format("f%d/%s%d", type == CV_32F ? 32 : 64,
                      count > 1 ? (std::to_string(count) + "x").c_str() : "", order);
  }
  double epsilon() const { return type == CV_32F ? FLT_EPSILON : DBL_EPSILON; }
};

// Making a large one takes far longer than factoring it.
const cv::Mat& matricesOf(const Workload& work) {
  static std::pair<std::string, cv::Mat> kept;
  if (kept.first != work.name())
    kept = {work.name(), test::randomSpd(work.order, work.type, work.count)};
  return kept.second;
}

// The bytes are the lower triangles read and the whole factors written.
void report(benchmark::State& state, const Workload& work) {
  const auto perSecond = benchmark::Counter::kIsIterationInvariantRate;
  const double elements = 1.0 * work.count * work.order * work.order;
  state.counters["FLOP"] = {elements * work.order / 3, perSecond};
  state.counters["bytes"] = {1.5 * elements * CV_ELEM_SIZE(work.type), perSecond};
}

void factorOurs(benchmark::State& state, Stream& stream, const Workload& work) {
  static std::map<std::pair<std::string, Backend>, double> residuals;
  const cv::Mat& host = matricesOf(work);
  const GpuMat matrices(host, stream);
  GpuMat factors;
  GpuMat status;
  measureOnStream(state, stream, [&] { cholesky(matrices, factors, status, {}, stream); });
  double& residual = residuals[{work.name(), stream.backend()}];
  if (residual == 0) {
    const cv::Range rows(host.rows - work.order, host.rows);
    cv::Mat last;
    factors(rows, cv::Range::all()).download(last, stream);
    residual = reference::residual(host.rowRange(rows), last);
  }
  check(residual < 8 * work.epsilon(), "the residual is too large");
  state.counters["residual"] = residual;
  report(state, work);
}

void factorFromHost(benchmark::State& state, const Workload& work) {
  const cv::Mat& matrices = matricesOf(work);
  cv::Mat factors;
  measureByClock(state, [&] { cholesky(matrices, factors); });
  // The factor of a leading block is the leading block of the factor.
  const int side = std::min(work.order, 256);
  const cv::Rect block(0, matrices.rows - work.order, side, side);
  check(reference::residual(matrices(block), factors(block)) < 8 * work.epsilon(),
        "the residual is too large");
  report(state, work);
}

#ifdef ANNEX_WITH_CUDA
// In place, so the matrices are restored outside the timing.
template <typename T, typename Single, typename Size, typename Batched>
void factorCuSolver(benchmark::State& state, const Workload& work, cublasFillMode_t mode,
                    Single single, Size sizeOf, Batched batched) {
  static cusolverDnHandle_t handle = nullptr;
  const auto succeed = [](cusolverStatus_t status) {
    check(status == CUSOLVER_STATUS_SUCCESS, "cuSOLVER failed");
  };
  setDefaultBackend(Backend::CUDA);
  Stream& stream = Stream::Null();
  if (handle == nullptr) succeed(cusolverDnCreate(&handle));
  succeed(cusolverDnSetStream(handle, static_cast<cudaStream_t>(stream.cudaPtr())));
  // Either triangle of these is positive definite.
  const GpuMat original(matricesOf(work));
  GpuMat matrices = original.clone();
  const auto ld = static_cast<int>(matrices.step / sizeof(T));
  std::vector<T*> addresses(work.count);
  for (int i = 0; i < work.count; ++i) addresses[i] = matrices.ptr<T>(i * work.order);
  GpuMat list(cv::Mat(1, work.count, CV_64F, static_cast<void*>(addresses.data())));
  int size = 0;
  succeed(sizeOf(handle, mode, work.order, matrices.ptr<T>(), ld, &size));
  GpuMat space(1, size + 1, work.type);
  GpuMat info(work.count, 1, CV_32S);
  measure(state, [&] {
    original.copyTo(matrices);
    return timeOnStream(stream, [&] {
      // The batched call is for many small matrices, and far slower than plain ones on a few large.
      if (work.count > 2)
        return succeed(
            batched(handle, mode, work.order, list.ptr<T*>(), ld, info.ptr<int>(), work.count));
      for (int i = 0; i < work.count; ++i)
        succeed(single(handle, mode, work.order, addresses[i], ld, space.ptr<T>(), size,
                       info.ptr<int>(i)));
    });
  });
  cv::Mat status;
  info.download(status);
  check(cv::countNonZero(status) == 0, "cuSOLVER found a bad pivot");
  report(state, work);
}

void addCuSolver(const std::string& name, const Workload& work, cublasFillMode_t mode) {
  add(name, [=](benchmark::State& state) {
    if (work.type == CV_32F) {
      factorCuSolver<float>(state, work, mode, cusolverDnSpotrf, cusolverDnSpotrf_bufferSize,
                            cusolverDnSpotrfBatched);
    } else {
      factorCuSolver<double>(state, work, mode, cusolverDnDpotrf, cusolverDnDpotrf_bufferSize,
                             cusolverDnDpotrfBatched);
    }
  });
}
#endif

void addFactoring(const Workload& work) {
  const std::string name = "cholesky/" + work.name();
  addOnBackends(name,
                [=](benchmark::State& state, Stream& stream) { factorOurs(state, stream, work); });
  addOnGpu(name + "-host",
           [=](benchmark::State& state, Stream& /*stream*/) { factorFromHost(state, work); });
#ifdef ANNEX_WITH_CUDA
  if (getCudaEnabledDeviceCount() > 0) {
    addCuSolver(name + "/cusolver-column-major", work, CUBLAS_FILL_MODE_LOWER);
    addCuSolver(name + "/cusolver-row-major", work, CUBLAS_FILL_MODE_UPPER);
  }
#endif
  // One thread would take a minute for the largest.
  if (work.order > 4000) return;
  add(name + "/eigen", [=](benchmark::State& state) {
    const cv::Mat& matrices = matricesOf(work);
    measureByClock(state, [&] {
      for (int y = 0; y < matrices.rows; y += work.order)
        reference::cholesky(matrices.rowRange(y, y + work.order));
    });
    report(state, work);
  });
}

void addSolving(const std::string& name, const Workload& work,
                const std::function<void(const GpuMat&, const GpuMat&, GpuMat&)>& solver) {
  addOnBackends(name + "/" + work.name(),
                [=, error = 0.0](benchmark::State& state, Stream& stream) mutable {
                  const cv::Mat& host = matricesOf(work);
                  const cv::Mat ones = cv::Mat::ones(host.rows, 1, work.type);
                  const GpuMat matrices(host);
                  const GpuMat rhs(ones);
                  GpuMat x;
                  measureOnStream(state, stream, [&] { solver(matrices, rhs, x); });
                  cv::Mat first;
                  x.rowRange(0, work.order).download(first);
                  if (error == 0)
                    error = reference::solveError(host.rowRange(0, work.order), first, ones);
                  check(error < work.epsilon(), "the solution is not accurate");
                  state.counters["error"] = error;
                });
}

void addLeastSquares(int count, int rows, int order) {
  addOnBackends(cv::format("least-squares/f32/%dx%dx%d", count, rows, order),
                [=](benchmark::State& state, Stream& stream) {
                  cv::Mat host(count * rows, order, CV_32F);
                  cv::RNG(1).fill(host, cv::RNG::UNIFORM, -1, 1);
                  const GpuMat jacobians(host);
                  const GpuMat residuals(host.col(0));
                  GpuMat x;
                  GpuMat status;
                  measureOnStream(state, stream, [&] {
                    leastSquaresBatch(jacobians, residuals, count, x, status);
                  });
                  cv::Mat last;
                  x.rowRange(x.rows - order, x.rows).download(last);
                  check(cv::norm(last, cv::Mat::eye(order, 1, CV_32F)) < 1e-5,
                        "the solution is not accurate");
                });
}

// From cv::Mat to cv::Mat. Up to order 100 it times 1,000 calls.
void addDropIn(int order) {
  const Workload work{CV_64F, order <= 100 ? 1000 : 1, order};
  const auto run = [=](benchmark::State& state, auto solver) {
    cv::Mat matrix = test::randomSpd(order, CV_64F);
    cv::completeSymm(matrix, true);
    const cv::Mat ones = cv::Mat::ones(order, 1, CV_64F);
    cv::Mat x;
    measureByClock(state, [&] {
      for (int i = 0; i < work.count; ++i) solver(matrix, ones, x);
    });
    check(reference::solveError(matrix, x, ones) < 2 * DBL_EPSILON, "the solution is not accurate");
  };
  const std::string name = "solve-host/" + work.name();
  addOnBackends(name, [=](benchmark::State& state, Stream& /*stream*/) {
    run(state, [](auto& a, auto& b, auto& x) { annex::solve(a, b, x, cv::DECOMP_CHOLESKY); });
  });
  add(name + "/opencv", [=](benchmark::State& state) {
    run(state, [](auto& a, auto& b, auto& x) { cv::solve(a, b, x, cv::DECOMP_CHOLESKY); });
  });
}

void addAll() {
  for (const Workload& work : {Workload{CV_32F, 10000, 6},
                               {CV_32F, 10000, 32},
                               {CV_64F, 10000, 32},
                               {CV_32F, 10000, 128},
                               {CV_32F, 1, 1000},
                               {CV_32F, 1, 2000},
                               {CV_64F, 1, 8192},
                               {CV_32F, 1, 16384},
                               {CV_32F, 1, 4096},
                               {CV_32F, 2, 4096},
                               {CV_64F, 1, 4096},
                               {CV_64F, 2, 4096},
                               {CV_64F, 1, 100},
                               {CV_64F, 1, 500},
                               {CV_64F, 1, 2000},
                               {CV_64F, 200, 400}})
    addFactoring(work);
  for (const Workload& work : {Workload{CV_32F, 10000, 6},
                               {CV_32F, 10000, 32},
                               {CV_64F, 10000, 32},
                               {CV_32F, 10000, 33},
                               {CV_32F, 10000, 128}}) {
    addSolving("solve", work,
               [status = GpuMat()](const GpuMat& matrices, const GpuMat& rhs, GpuMat& x) mutable {
                 solveBatch(matrices, rhs, x, status);
               });
  }
  addLeastSquares(10000, 100, 6);
  addLeastSquares(10000, 100, 32);
  for (const int order : {2, 3, 4, 6, 9, 16, 24, 32, 100, 500, 2000}) addDropIn(order);
  addSolving("solve", {CV_64F, 1, 16384}, [](const GpuMat& matrix, const GpuMat& rhs, GpuMat& x) {
    annex::solve(matrix, rhs, x, cv::DECOMP_CHOLESKY);
  });
  addSolving("solve-mixed", {CV_64F, 1, 16384},
             [](const GpuMat& matrix, const GpuMat& rhs, GpuMat& x) {
               check(!solveMixed(matrix, rhs, x).fellBack, "it fell back to double precision");
             });
}

}  // namespace
}  // namespace annex::perf

int main(int argc, char** argv) {
  annex::perf::addAll();
  return annex::perf::runBenchmarks(argc, argv);
}
