// Lets bbob.py run the optimisers through ctypes.
#include "support/optimizers.hpp"

// `evaluate` returns 0 to end the search.
extern "C" [[gnu::visibility("default")]] void minimizeByName(
    const char* name, int dims, double bound, int budget, int seed,
    int (*evaluate)(const double* points, int count, double* costs)) {
  const cv::Ptr<annex::GlobalOptimizer> optimizer = annex::test::optimizerNamed(name);
  optimizer->setBounds(-bound, bound);
  optimizer->setTermCriteria({cv::TermCriteria::COUNT + cv::TermCriteria::EPS, budget,
                              optimizer->getTermCriteria().epsilon});
  optimizer->setSeed(seed);
  const cv::Ptr<annex::OptimizerSession> session = optimizer->start(dims);
  for (cv::Mat points; session->ask(points);) {
    std::vector<double> costs(points.rows);
    if (evaluate(points.ptr<double>(), points.rows, costs.data()) == 0) return;
    session->tell(costs);
  }
}
