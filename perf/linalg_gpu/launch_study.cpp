// Times every launch configuration at three orders, and prints CSV. The rows without a tile size
// are the default and cuSOLVER.
#include <iostream>

#include <annex/linalg_gpu.hpp>

namespace {

void study() {
  annex::Stream stream(annex::Backend::CUDA);
  std::cout << "order,isCuSolver,tile,blocks,threads,ms\n";
  for (const int order : {500, 1000, 2000}) {
    for (const auto& trial : annex::CholeskyTuner::create()->tune(order, CV_32F, 1, stream)) {
      const annex::CholeskyOptions& options = trial.options;
      std::cout << cv::format("%d,%d,%d,%d,%d,%.4f\n", order,
                              options.method == annex::CholeskyOptions::Method::CuSolver ? 1 : 0,
                              options.tile, options.blocks, options.threads, trial.milliseconds);
    }
  }
}

}  // namespace

int main() try {
  study();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
