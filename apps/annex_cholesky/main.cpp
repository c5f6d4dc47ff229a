// Factors the matrix in a Matrix Market file, and reports the time and the residual.
#include <cfloat>
#include <iostream>
#include <optional>

#include <annex/detail/pivots.hpp>
#include <annex/linalg_gpu.hpp>

#include "annex_cholesky/matrix_market.hpp"
#include "annex_cholesky/residual.hpp"
#include "common/program.hpp"

namespace annex::apps {
namespace {

struct Options {
  Path matrix;
  Path tuning;
  bool single = false;
  bool tune = false;
};

// Counted from 1, or 0.
template <typename T>
int firstBadRow(const cv::Mat_<T>& matrix, const cv::Mat_<T>& factor) {
  for (int y = 0; y < matrix.rows; ++y) {
    if (detail::isNoise(factor(y, y) * factor(y, y), matrix(y, y), y)) return y + 1;
  }
  return 0;
}

CholeskyOptions chooseOptions(const Options& options, int order, int type) {
  const bool known =
      !options.tuning.empty() && (!options.tune || std::filesystem::exists(options.tuning));
  const cv::Ptr<CholeskyTuner> tuner =
      known ? CholeskyTuner::load(options.tuning.string()) : CholeskyTuner::create();
  if (options.tune) {
    std::optional<Progress> progress;
    tuner->setProgressCallback([&](const ProgressReport& report) {
      if (!progress) progress.emplace("settings", report.total);
      progress->show(report.done);
      if (report.done == report.total) progress->clear();
      return true;
    });
    const std::vector<CholeskyTuner::Trial> trials = tuner->tune(order, type);
    const CholeskyOptions& best = trials[0].options;
    std::cout << "best of " << trials.size() << " settings: "
              << (best.tile > 0 ? cv::format("%d blocks of %d threads, tile %d", best.blocks,
                                             best.threads, best.tile)
                  : best.method == CholeskyOptions::Method::CuSolver   ? "cuSOLVER"
                  : best.method == CholeskyOptions::Method::PlainFloat ? "plain float"
                                                                       : "the default")
              << cv::format(", %.3f ms; the worst took %.3f ms\n", trials[0].milliseconds,
                            trials.back().milliseconds);
    if (!options.tuning.empty()) tuner->save(options.tuning.string());
  }
  return tuner->best(order, type);
}

void run(const Options& options) {
  if (options.tune && !options.tuning.empty()) {
    checkOutputs({options.tuning}, {options.matrix});
    requireStorageName(options.tuning);
  }
  const cv::Mat exact = readSymmetricMatrix(options.matrix);
  if (cv::Point place; !cv::checkRange(exact, true, &place, options.single ? -FLT_MAX : -DBL_MAX,
                                       options.single ? FLT_MAX : DBL_MAX)) {
    throw std::runtime_error(cv::format("%s: row %d has a value too large for %s",
                                        options.matrix.c_str(), place.y + 1,
                                        options.single ? "float" : "double"));
  }
  const cv::Mat rounded = options.single ? cv::Mat(cv::Mat_<float>(exact)) : exact;
  announceBackend();
  const CholeskyOptions how = chooseOptions(options, exact.rows, rounded.type());
  const GpuMat matrix(rounded);
  GpuMat factor;
  std::vector<int> status;
  // A GPU's first call also loads the kernels.
  if (getDefaultBackend() == Backend::CUDA) cholesky(matrix, factor, status, how);
  const Stopwatch clock;
  cholesky(matrix, factor, status, how);
  const double milliseconds = clock.milliseconds();
  cv::Mat host;
  factor.download(host);
  const int bad =
      options.single ? firstBadRow<float>(rounded, host) : firstBadRow<double>(rounded, host);
  if (bad != 0) {
    throw std::runtime_error(cv::format(
        "%s: is not positive definite%s: the pivot of row %d is %s", options.matrix.c_str(),
        options.single ? " in float" : "", bad,
        bad == status[0] ? "not positive" : "only rounding noise, so the matrix is singular"));
  }
  std::cout << cv::format("order %d in %s\ntime: %.3f ms\nresidual: %.3g\n", exact.rows,
                          options.single ? "float" : "double", milliseconds,
                          residualOf(exact, host));
}

}  // namespace
}  // namespace annex::apps

int main(int argc, char** argv) {
  annex::apps::Options options;
  const auto declare = [&](CLI::App& app) {
    app.add_option("matrix", options.matrix, "A symmetric positive definite matrix (.mtx)")
        ->required();
    app.add_flag("--float", options.single, "Single precision, not double");
    app.add_flag("--tune", options.tune, "Find the fastest launch configuration first");
    app.add_option("--tuning", options.tuning, "A .yml file of configurations; --tune adds to it");
  };
  return annex::apps::runProgram("annex_cholesky", "Cholesky factorisation", argc, argv, declare,
                                 [&] {
                                   run(options);
                                   return 0;
                                 });
}
