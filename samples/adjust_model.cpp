// Refines a COLMAP model by bundle adjustment with a robust loss.
#include <iostream>

#include <annex/bundle_gpu.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: adjust_model MODEL_FOLDER RESULT_FOLDER");
  annex::ColmapModel model = annex::ColmapModel::read(argv[1]);
  annex::BundleOptions options;
  options.loss = annex::BundleOptions::Loss::Huber;
  const annex::BundleSummary summary = annex::BundleAdjuster(options).adjust(model);
  model.write(argv[2]);
  std::cout << "the cost went from " << summary.costs.front() << " to " << summary.costs.back()
            << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
