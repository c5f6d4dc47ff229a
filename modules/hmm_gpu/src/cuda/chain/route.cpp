#include "cuda/chain/route.hpp"

#include "cuda/chain/kernels.hpp"

namespace annex::hmm::cuda {
namespace {

struct Transitions {
  explicit Transitions(const cv::Mat& matrix) {
    const int states = matrix.cols;
    std::vector<int> arriving(matrix.rows);
    // Minima per column are vectorised, which cv::minMaxLoc of doubles is not.
    std::vector<double> leastOfColumns(states, HUGE_VAL);
    for (int row = 0; row < matrix.rows; ++row) {
      const auto* values = matrix.ptr<double>(row);
      const int from = row % states;
      int leaving = 0;
      for (int to = 0; to < states; ++to) {
        leaving += values[to] > 0 ? 1 : 0;
        arriving[row - from + to] += values[to] > 0 ? 1 : 0;
        leastOfColumns[to] = std::min(leastOfColumns[to], values[to]);
      }
      goesBack = goesBack || std::any_of(values, values + from, [](double x) { return x > 0; });
      widthOutOf = std::max(widthOutOf, leaving);
      count += leaving;
    }
    widthInto = *std::max_element(arriving.begin(), arriving.end());
    least = *std::min_element(leastOfColumns.begin(), leastOfColumns.end());
  }

  int widthInto = 0;
  int widthOutOf = 0;
  double count = 0;  // of those that are not 0
  double least = 0;
  bool goesBack = false;  // to an earlier state, which a left-to-right model never does
};

// A chain that forgets slowly refutes one lead after another. Each attempt takes five leads of
// serial steps, which must be few beside the steps of the pass that needs no lead. That pass is
// slower if transitions are `raised`.
bool isWorthTrying(int lead, int states, Load load, bool raised) {
  if (lead == 0 || load.longest < 16 * lead) return false;
  const double steps = std::min<double>(load.longest, load.frames * transferSteps(states));
  return lead == Strategy::kFirstLead || (raised ? 5 : 40) * lead <= steps;
}

}  // namespace

Route chooseRoute(const Model& model, Task task, Load load, const Strategy& strategy) {
  // Up to this many transitions, a thread of the exact pass holds those of its state in registers.
  constexpr int kFew = 8;
  // Fewer sequences than this leave most of a GPU idle.
  constexpr int kEnoughSequences = 256;
  // Above this pitch the exact pass's arrays would crowd out the sequences that fill a GPU.
  constexpr int kLargestSharedPitch = 256;
  // With fewer states, the wide pass would mostly multiply its padding.
  constexpr int kLeastForWideTransfers = 24;
  const int states = model.transitions.cols;
  const Transitions transitions(model.transitions);
  Route route;
  route.widthInto = transitions.widthInto;
  route.widthOutOf = transitions.widthOutOf;
  route.pitch = detail::roundUp(model.states, 2);

  const bool raised = transitions.least < kLeastWideTransition;
  const bool isFewAndLong =
      load.longest >= 16 * Strategy::kFirstLead && load.frames / load.longest < kEnoughSequences;
  const bool overlaps = isFewAndLong && isWorthTrying(strategy.lead, states, load, raised);
  // How many transitions a quick pass multiplies in the time that the exact pass takes for one.
  const double advantage = task == Task::Decode ? 32 : 128;
  // The proof that raising did no harm looks at later frames, so it says nothing about a filter.
  const bool isQuicker = states > kFew && transitions.goesBack &&
                         (transitions.widthOutOf > kFew || overlaps) &&
                         (overlaps || advantage * transitions.count >= 1.0 * states * states) &&
                         !(raised && task == Task::Filter);
  if (!isQuicker || !strategy.mayBeQuick || states < model.states) return route;

  double leastStart = 0;
  cv::minMaxLoc(model.start, &leastStart);
  // Long sequences that get cut need the wide pass anyway, which is the more precise.
  const bool isCut = isFewAndLong && transferSteps(states) < 1;
  if (!overlaps && !isCut && task != Task::Decode && task != Task::Filter &&
      std::min(leastStart, transitions.least) >= kLeastScaledTransition &&
      scaledPitch(states) > 0) {
    route.quick = Route::Quick::Scaled;
    route.pitch = scaledPitch(states);
  } else if (lockstepPitch(states) > 0) {
    route.quick = task == Task::Decode ? Route::Quick::Viterbi : Route::Quick::Wide;
    route.pitch = lockstepPitch(states);
    route.raised = raised && task != Task::Decode;
    route.lead = overlaps ? strategy.lead : 0;
    route.runsExact = !overlaps && (!strategy.maySkipExact || route.pitch <= kLargestSharedPitch);
  }
  route.widensTransfers =
      route.quick == Route::Quick::Wide && !raised && states >= kLeastForWideTransfers;
  return route;
}

}  // namespace annex::hmm::cuda
