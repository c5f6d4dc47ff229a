// Learns two regimes of a noisy series, and finds where one gives way to the other.
#include <iostream>

#include <annex/hmm_gpu.hpp>

int main() try {
  cv::Mat series(600, 1, CV_32F);
  cv::randn(series, 0, 1);
  series.rowRange(200, 400) += 8;

  const cv::Ptr<annex::HMM> model = annex::HMM::create(2, annex::HMM::Emission::Diagonal);
  model->fit(series);
  std::vector<int> states;
  model->decode(series, cv::noArray(), states);
  for (size_t frame = 1; frame < states.size(); ++frame) {
    if (states[frame] != states[frame - 1]) std::cout << "a change at frame " << frame << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
