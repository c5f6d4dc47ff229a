#include "annex_hmm/output.hpp"

#include <charconv>
#include <iostream>
#include <set>

#include "common/terminal.hpp"

namespace annex::apps {
namespace {

constexpr size_t kMostShown = 8;

// Calls write(frame, line) to append what stands between a frame's place and its labels.
template <typename Write>
void printFrames(const Sequences& data, const Fields& results, Write write) {
  constexpr size_t kBufferBytes = 1 << 16;
  std::string text = "sequence,frame," + joined(results, ",");
  for (const std::string& name : data.labelNames) {
    const bool isTaken =
        name == "sequence" || name == "frame" || columnOf(results, name) < results.size();
    text += ',' + csvField(name.empty() ? "row" : isTaken ? "input " + name : name);
  }
  text += '\n';
  int frame = 0;
  for (size_t i = 0; i < data.names.size(); ++i) {
    const std::string name = csvField(data.names[i]) + ',';
    for (int place = 0; place < data.lengths[i]; ++place, ++frame) {
      text.append(name).append(std::to_string(place));
      write(frame, text);
      for (const Fields& column : data.labels) text.append(",").append(csvField(column[frame]));
      text += '\n';
      if (text.size() < kBufferBytes) continue;
      std::cout << text;
      text.clear();
    }
  }
  std::cout << text;
}

std::string emissionsOf(const HMM::Parameters& model, const Schema& schema, int state) {
  Fields parts;
  const int mixtures = model.weights.cols;
  const int dims = model.means.cols;
  const auto average = [&](auto value) {
    double sum = 0;
    for (int m = 0; m < mixtures; ++m)
      sum += model.weights.at<double>(state, m) * value(state * mixtures + m);
    return sum;
  };
  for (int d = 0; d < dims && parts.size() < kMostShown; ++d) {
    const double mean = average([&](int c) { return model.means.at<double>(c, d); });
    parts.push_back(printable(schema.features[d]) + cv::format(" %.4g", mean));
    if (model.covariances.empty()) continue;
    const double variance = average([&](int c) {
      return model.covariances.at<double>(c, model.covariances.cols > dims ? d * (dims + 1) : d) +
             std::pow(model.means.at<double>(c, d) - mean, 2);
    });
    parts.back() += cv::format(" (sd %.3g)", std::sqrt(variance));
  }
  for (int symbol = 0; symbol < model.symbols.cols && parts.size() < kMostShown; ++symbol) {
    parts.push_back(
        (schema.alphabet.empty() ? std::to_string(symbol) : printable(schema.alphabet[symbol])) +
        cv::format(" %.1f%%", 100 * model.symbols.at<double>(state, symbol)));
  }
  if (static_cast<size_t>(std::max(dims, model.symbols.cols)) > kMostShown)
    parts.emplace_back("...");
  return joined(parts, ", ");
}

}  // namespace

void printStates(const Sequences& data, const std::vector<int>& states) {
  printFrames(data, {"state"}, [&](int frame, std::string& line) {
    line.append(",").append(states[frame] < 0 ? "" : std::to_string(states[frame]));
  });
}

void printProbabilities(const Sequences& data, const cv::Mat& probabilities) {
  Fields names;
  for (int state = 0; state < probabilities.cols; ++state)
    names.push_back("state_" + std::to_string(state));
  printFrames(data, names, [&](int frame, std::string& line) {
    for (int state = 0; state < probabilities.cols; ++state) {
      char digits[16];
      const float value = probabilities.at<float>(frame, state);
      line.append(",").append(
          digits, std::to_chars(digits, std::end(digits), value, std::chars_format::fixed, 6).ptr);
    }
  });
}

void printSegments(const Sequences& data, const std::vector<int>& states) {
  std::cout << "sequence,start,end,state\n";
  auto first = states.begin();
  for (size_t i = 0; i < data.names.size(); first += data.lengths[i++]) {
    const std::string name = csvField(data.names[i]);
    const auto end = first + data.lengths[i];
    for (auto run = first; run != end && *run >= 0;) {
      const auto next = std::find_if(run, end, [&](int state) { return state != *run; });
      std::cout << name << ',' << run - first << ',' << next - first << ',' << *run << '\n';
      run = next;
    }
  }
}

void describeData(const Sequences& data) {
  std::cout << "features: " << printable(joined(data.schema.features, ", ")) << '\n';
  if (!data.labelNames.empty())
    std::cout << "dates and labels: " << printable(joined(data.labelNames, ", ")) << '\n';
  const cv::Mat& values = data.observations;
  const auto missing =
      values.type() == CV_32S
          ? std::count(values.ptr<int>(), values.ptr<int>() + values.total(), HMM::MissingSymbol)
          : std::count_if(values.ptr<double>(), values.ptr<double>() + values.total(),
                          [](double x) { return std::isnan(x); });
  if (missing > 0) std::cout << "missing values: " << missing << '\n';
}

void describeFits(const std::vector<HMM::Fit>& fits) {
  std::map<int, const HMM::Fit*> best;
  for (const HMM::Fit& fit : fits) best.emplace(fit.model->getStates(), &fit);
  std::cout << "states  parameters  log-likelihood             AIC             BIC\n";
  for (const auto& [states, fit] : best) {
    std::cout << cv::format("%6d %11lld %15.2f %15.2f %15.2f%s\n", states,
                            static_cast<long long>(fit->parameters), fit->logLikelihood, fit->aic,
                            fit->bic, fit == fits.data() ? "  chosen" : "");
  }
}

void describeStates(const HMM& model, const Sequences& data, const std::vector<int>& states) {
  constexpr int kMostStates = 32;
  constexpr int kFewFrames = 3;
  std::vector<int> frames(model.getStates());
  std::vector<int> runs(model.getStates());
  for (size_t i = 0; i < states.size(); ++i) {
    if (states[i] < 0) continue;
    ++frames[states[i]];
    runs[states[i]] += i == 0 || states[i] != states[i - 1] ? 1 : 0;
  }
  const HMM::Parameters parameters = model.getParameters();
  for (int state = 0; state < std::min(model.getStates(), kMostStates); ++state) {
    std::cout << cv::format("state %d: %d frames in %d runs; ", state, frames[state], runs[state])
              << emissionsOf(parameters, data.schema, state) << '\n';
    if (frames[state] == 0 || frames[state] > kFewFrames ||
        states.size() < size_t{50} * frames.size() || parameters.covariances.empty())
      continue;
    auto frame = std::find(states.begin(), states.end(), state) - states.begin();
    size_t sequence = 0;
    while (frame >= data.lengths[sequence]) frame -= data.lengths[sequence++];
    std::cerr << "state " << state << " holds little but frame " << frame << " of sequence "
              << printable(data.names[sequence])
              << "; if that is a faulty value, write NA in its place and train again\n";
  }
}

}  // namespace annex::apps
