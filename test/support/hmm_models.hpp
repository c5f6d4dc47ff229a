// Random hidden Markov models, for tests and benchmarks.
#pragma once

#include <annex/hmm_gpu.hpp>

namespace annex::test {

struct HmmShape {
  HMM::Emission emission;
  int states;
  int width = 0;  // symbols or features
  int mixtures = 1;
  int band = 0;       // if not 0, a state leads only to itself and the next band - 1
  double spread = 1;  // of the means, in deviations; of the rates, in their logarithms
  double offset = 0;  // of the means
};

inline cv::Mat randomRows(int rows, int cols, cv::RNG& rng, int band = 0) {
  cv::Mat_<double> mat(rows, cols);
  rng.fill(mat, cv::RNG::UNIFORM, 0.1, 1);
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < cols && band > 0; ++x) mat(y, x) *= (x - y + cols) % cols < band ? 1 : 0;
    mat.row(y) /= cv::sum(mat.row(y))[0];
  }
  return mat;
}

inline cv::Ptr<HMM> randomHmm(const HmmShape& shape, int seed) {
  cv::RNG rng(seed * 7919 + 1);
  HMM::Parameters parameters;
  parameters.start = randomRows(1, shape.states, rng);
  parameters.transitions = randomRows(shape.states, shape.states, rng, shape.band);
  if (shape.emission == HMM::Emission::Categorical) {
    parameters.symbols = randomRows(shape.states, shape.width, rng);
  } else if (shape.emission != HMM::Emission::Supplied) {
    parameters.weights = randomRows(shape.states, shape.mixtures, rng);
    parameters.means.create(shape.states * shape.mixtures, shape.width, CV_64F);
    rng.fill(parameters.means, cv::RNG::NORMAL, shape.offset, shape.spread);
    const bool areCounts = shape.emission == HMM::Emission::Poisson;
    if (areCounts) {
      cv::exp(parameters.means - shape.offset, parameters.means);
      parameters.means *= 1 + shape.offset;
    }
    for (int c = 0; !areCounts && c < parameters.means.rows; ++c) {
      const bool tied = shape.emission == HMM::Emission::Tied;
      const bool full = tied || shape.emission == HMM::Emission::Full;
      cv::Mat values(full ? shape.width : 1, shape.width, CV_64F);
      rng.fill(values, cv::RNG::UNIFORM, full ? -1 : 0.5, full ? 1 : 1.5);
      if (full)
        values = values * values.t() / shape.width + cv::Mat::eye(values.size(), CV_64F) / 2;
      if (shape.emission == HMM::Emission::Spherical) values = values.at<double>(0);
      if (tied && c > 0) values = parameters.covariances.row(0).clone();
      parameters.covariances.push_back(values.reshape(1, 1));
    }
  }
  cv::Ptr<HMM> model = HMM::create(shape.states, shape.emission, shape.mixtures);
  model->setParameters(parameters);
  return model;
}

inline cv::Mat observationsFrom(const HMM& model, const std::vector<int>& lengths, int seed) {
  cv::Mat observations;
  if (model.getEmission() != HMM::Emission::Supplied) {
    model.sample(lengths, seed, observations);
    return observations;
  }
  observations.create(cvRound(cv::sum(lengths)[0]), model.getStates(), CV_32F);
  cv::RNG(seed + 1).fill(observations, cv::RNG::NORMAL, -5, 2);
  return observations;
}

inline void setIterations(HMM& model, int count) {
  model.setTermCriteria({cv::TermCriteria::COUNT, count, 0});
}

}  // namespace annex::test
