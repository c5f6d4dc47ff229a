#include "training/trial.hpp"

#include <set>

#include "engine.hpp"

namespace annex::hmm {
namespace {

// A Gaussian that sits on one value of a flag has an endless density, and would win any trial. So
// each value of a column with few of them is spread evenly over the step to its neighbours.
cv::Mat dequantized(const cv::Mat& frames) {
  constexpr size_t kFew = 8;
  cv::Mat_<float> result = frames.clone();
  cv::RNG random(1);
  for (int d = 0; d < result.cols; ++d) {
    std::set<float> values;
    for (int y = 0; y < result.rows && values.size() <= kFew; ++y) {
      if (!std::isnan(result(y, d))) values.insert(result(y, d));
    }
    if (values.size() < 2 || values.size() > kFew) continue;
    const float step = (*values.rbegin() - *values.begin()) / static_cast<float>(values.size() - 1);
    for (int y = 0; y < result.rows; ++y) result(y, d) += step * random.uniform(-0.5F, 0.5F);
  }
  return result;
}

// Numbers the symbols that occur from 0, and gives the models one more for all the others. The
// trial then costs the same for any alphabet.
cv::Mat renumbered(const cv::Mat& symbols, std::vector<Model>& models) {
  std::vector<int> numbers(models[0].symbols.cols, -1);
  std::vector<int> present;
  cv::Mat_<int> result = symbols.clone();
  for (int& symbol : result) {
    if (symbol < 0) continue;
    if (numbers[symbol] < 0) {
      numbers[symbol] = static_cast<int>(present.size());
      present.push_back(symbol);
    }
    symbol = numbers[symbol];
  }
  for (Model& model : models) {
    cv::Mat_<double> kept(model.states, static_cast<int>(present.size()) + 1);
    for (int state = 0; state < model.states; ++state) {
      double rest = 1;
      for (int i = 0; i + 1 < kept.cols; ++i)
        rest -= kept(state, i) = model.symbols.at<double>(state, present[i]);
      kept(state, kept.cols - 1) = std::max(rest, 0.0);
    }
    model.symbols = kept;
  }
  return result;
}

}  // namespace

int winnerOf(std::vector<Model> models, const Stretches& sample, const Training& training,
             Stream& stream) {
  constexpr int kIterations = 3;
  constexpr size_t kBudget = size_t{1} << 30;
  // A later start must be better by so many nats, so that rounding does not choose among equals.
  constexpr double kMargin = 0.5;
  const cv::Mat frames = models[0].isGaussian() ? dequantized(sample.rows)
                         : models[0].symbols.cols > sample.rows.rows
                             ? renumbered(sample.rows, models)
                             : sample.rows;
  const Corpus corpus(frames, sample.lengths, models[0], stream);
  const std::unique_ptr<Engine> engine = makeEngine(corpus, kBudget, stream);
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    std::vector<Statistics> counts(models.size());
    std::transform(models.begin(), models.end(), counts.begin(), zeroStatistics);
    engine->run(models, {Task::Count, counts.data(), {}});
    for (size_t i = 0; i < models.size(); ++i)
      models[i] = maximized(models[i], training, counts[i]);
  }
  const Scores scores = engine->run(models, {});
  int winner = 0;
  for (int i = 1; i < scores.rows; ++i) {
    if (totalOf(scores, i) > totalOf(scores, winner) + kMargin) winner = i;
  }
  return winner;
}

}  // namespace annex::hmm
