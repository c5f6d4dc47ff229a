#include "cuda/members.hpp"

#include <map>
#include <tuple>

namespace annex::hmm::cuda {

std::vector<std::vector<int>> groupsOf(const std::vector<Model>& models, Load load, size_t budget) {
  // Up to so many states, filling up costs less than another pass.
  constexpr int kFewStates = 8;
  // So many states times frames keep a GPU busy.
  constexpr double kEnoughWork = 3e7;
  std::vector<std::vector<int>> groups;
  std::map<std::tuple<Family, int, int, int>, size_t> open;
  for (int i = 0; i < static_cast<int>(models.size()); ++i) {
    const Model& model = models[i];
    const int states = std::max(model.states, kFewStates);
    const double bytes = (48.0 + 4 * model.mixtures) * states * load.longest;
    const double most = std::min({kEnoughWork / states / load.frames, 1.0 * kMaxStates / states,
                                  static_cast<double>(budget) / 2 / bytes});
    // A joined model takes the exact pass, which is slow for many transitions.
    const bool staysAlone = model.emission == Emission::Supplied ||
                            (model.states > kFewStates &&
                             cv::countNonZero(model.transitions) >
                                 std::max(1.0 * kFewStates * states, kEnoughWork / load.frames));
    const auto key = std::tuple(model.family(), states, model.mixtures, model.symbols.cols);
    const auto found = open.find(key);
    if (!staysAlone && found != open.end() &&
        static_cast<double>(groups[found->second].size()) + 1 <= most) {
      groups[found->second].push_back(i);
      continue;
    }
    if (!staysAlone) open[key] = groups.size();
    groups.push_back({i});
  }
  return groups;
}

Model joined(const std::vector<Model>& models, const std::vector<int>& group) {
  Model all = models[group[0]];
  const auto members = static_cast<int>(group.size());
  int states = 0;
  for (const int i : group) states = std::max(states, models[i].states);
  // `fill` gives the rows of the states that are added.
  const auto stack = [&](cv::Mat Parameters::* matrix, int rowsPerState, const cv::Mat& fill) {
    if (fill.empty()) return;
    all.*matrix = cv::repeat(fill, members * states * rowsPerState, 1);
    for (int member = 0; member < members; ++member) {
      const cv::Mat& own = models[group[member]].*matrix;
      own.copyTo((all.*matrix)({0, member * states * rowsPerState, own.cols, own.rows}));
    }
  };
  const auto zeros = [](int cols) {
    return cols == 0 ? cv::Mat() : cv::Mat(cv::Mat::zeros(1, cols, CV_64F));
  };
  const auto firstRow = [](const cv::Mat& rows) { return rows.empty() ? rows : rows.row(0); };
  stack(&Parameters::transitions, 1, zeros(states));
  stack(&Parameters::symbols, 1, zeros(all.symbols.cols));
  stack(&Parameters::weights, 1, zeros(all.weights.cols));
  stack(&Parameters::means, all.mixtures, firstRow(all.means));
  stack(&Parameters::covariances, all.mixtures, firstRow(all.covariances));
  all.states = members * states;
  all.start = zeros(all.states);
  for (int member = 0; member < members; ++member) {
    const Model& own = models[group[member]];
    std::copy_n(own.start.ptr<double>(), own.states, all.start.ptr<double>() + member * states);
  }
  return all;
}

void takeMember(const Statistics& all, int member, Statistics& own) {
  const int states = all.transitions.cols;
  std::copy_n(all.start.ptr<double>() + member * states, own.start.cols, own.start.ptr<double>());
  for (cv::Mat Statistics::* matrix :
       {&Statistics::transitions, &Statistics::symbols, &Statistics::weights, &Statistics::sums,
        &Statistics::squares}) {
    cv::Mat& part = own.*matrix;
    if (part.empty()) continue;
    const int rowsPerState = part.rows / own.start.cols;
    (all.*matrix)({0, member * states * rowsPerState, part.cols, part.rows}).copyTo(part);
  }
}

}  // namespace annex::hmm::cuda
