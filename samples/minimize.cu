// Minimises an objective of your own, which runs on the GPU if there is one.
#include <iostream>

#include <annex/optim_functor.hpp>

// Rastrigin's function, which has a local minimum at every whole step from `centre`.
struct Ripples {
  float centre;

  ANNEX_HD float operator()(const float* x, int dims) const {
    float sum = 0;
    for (int d = 0; d < dims; ++d) {
      const float offset = x[d] - centre;
      sum += offset * offset + 10 * (1 - cosf(6.2831853F * offset));
    }
    return sum;
  }
};

int main() try {
  const cv::Ptr<annex::GlobalOptimizer> solver = annex::DifferentialEvolution::create();
  solver->setFunction(annex::makeFunction<float>(6, Ripples{1.5F}));
  solver->setBounds(-5.0, 5.0);
  solver->setTermCriteria({cv::TermCriteria::COUNT, 60000, 0});
  std::vector<double> x;
  solver->minimize(x);
  std::cout << cv::format("the minimum is at %.2f\n", x[0]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
