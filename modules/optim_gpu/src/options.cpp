#include "options.hpp"

#include <cfloat>
#include <climits>

#include <annex/detail/storage.hpp>

namespace annex::optim {
namespace {

using detail::require;
using detail::requireRange;

// Version 2 adds polishes, integers and dither.
constexpr int kFormatVersion = 2;

// Calls visit(name, value, least, most).
template <typename AnyOptions, typename Visit>
void forNumbers(AnyOptions& options, Method method, Visit visit) {
  visit("termType", options.criteria.type, 1, 3);
  visit("maxCount", options.criteria.maxCount, options.uses(cv::TermCriteria::COUNT) ? 1 : INT_MIN,
        INT_MAX);
  visit("epsilon", options.criteria.epsilon, options.uses(cv::TermCriteria::EPS) ? 0 : -DBL_MAX,
        DBL_MAX);
  visit("populationSize", options.population, options.population == 0 ? 0 : 4, 1 << 22);
  visit("runs", options.runs, 1, 1 << 16);
  visit("seed", options.seed, INT_MIN, INT_MAX);
  visit("polishes", options.polishes, 0, 1);
  if (method == Method::Cma) {
    visit("stepSize", options.stepSize, 1e-100, 1);
    visit("restarts", options.restarts, -1, INT_MAX);
  } else if (method == Method::Evolution) {
    visit("strategy", options.strategy, 0, 2);
    visit("weight", options.weight, 0, 2);
    visit("dither", options.dither, 0, 2);
    visit("crossover", options.crossover, 0, 1);
  } else if (method == Method::Scatter) {
    visit("localSteps", options.localSteps, 0, 1e6);
  } else if (method == Method::Harmony) {
    visit("memoryRate", options.memoryRate, 0, 1);
    visit("pitchRate", options.pitchRate, 0, 1);
  } else {
    visit("lifetime", options.lifetime, 1, 1e6);
    visit("dispersalRate", options.dispersalRate, 0, 1);
    visit("swarming", options.swarming, 0, 10);
  }
}

// A single bound applies to every dimension.
double boundAt(const std::vector<double>& bounds, size_t d) {
  return bounds[bounds.size() == 1 ? 0 : d];
}

int usualPopulation(Method method, int dims, int budget) {
  if (method == Method::Cma) return 4 + static_cast<int>(3 * std::log(dims));
  if (method == Method::Evolution) return std::clamp(10 * dims, 100, 10000);
  // It needs some hundreds of generations to converge.
  if (method == Method::AdaptiveEvolution)
    return std::clamp(budget / 250, 16, std::clamp(18 * dims, 100, 10000));
  return method == Method::Scatter ? 50 : method == Method::Harmony ? 64 : 32;
}

Settings settingsOf(const Options& options, Method method, int dims, int guesses) {
  if (method == Method::Evolution && options.strategy == Strategy::LShade)
    method = Method::AdaptiveEvolution;
  const int budget = options.uses(cv::TermCriteria::COUNT)
                         ? options.criteria.maxCount
                         : 20000 * std::min(dims, INT_MAX / 20000);
  return {method,
          dims,
          options.population > 0 ? options.population
                                 : std::max(guesses, usualPopulation(method, dims, budget)),
          options.runs,
          budget,
          options.uses(cv::TermCriteria::EPS) ? options.criteria.epsilon : -1,
          static_cast<uint32_t>(options.seed),
          options.strategy == Strategy::Best1Bin,
          options.weight,
          options.dither,
          options.crossover,
          options.localSteps,
          options.memoryRate > 0 ? options.memoryRate : 1 - 0.3 / dims,
          options.pitchRate,
          options.lifetime,
          options.dispersalRate,
          options.swarming,
          options.stepSize,
          options.restarts};
}

}  // namespace

void requireValid(const Options& options, const Owner& owner) {
  forNumbers(options, owner.method, [&](const char* name, auto value, double least, double most) {
    requireRange(owner.name, name, static_cast<double>(value), least, most);
  });
  for (const int variable : options.integers)
    requireRange(owner.name, "an integer variable", variable, 0, kMaxDims - 1);
  const size_t lowers = options.lower.size();
  const size_t uppers = options.upper.size();
  require(lowers == uppers || std::min(lowers, uppers) == 1, owner.name, ": there are ", lowers,
          " lower bounds but ", uppers, " upper ones");
  for (size_t d = 0; d < std::max(lowers, uppers); ++d) {
    const double lower = boundAt(options.lower, d);
    const double upper = boundAt(options.upper, d);
    require(std::isfinite(lower) && std::isfinite(upper) && lower <= upper, owner.name,
            ": the bounds of variable ", d, " are ", lower, " and ", upper,
            " but must be finite, and the lower not above the upper");
  }
}

void write(cv::FileStorage& storage, const Options& options, const Owner& owner) {
  detail::writeSetting(storage, "formatVersion", kFormatVersion);
  forNumbers(options, owner.method, [&](const char* name, auto value, double, double) {
    detail::writeSetting(storage, name, value);
  });
  if (storage.isOpened())
    storage << "lower" << options.lower << "upper" << options.upper << "integers"
            << options.integers;
}

void read(const cv::FileNode& map, Options& options, const Owner& owner) {
  detail::requireFormatUpTo(map, owner.name, kFormatVersion);
  forNumbers(options, owner.method, [&](const char* name, auto& value, double, double) {
    detail::readSetting(map, owner.name, name, value);
  });
  // Version 1 does not tell whether the caller set the weight, so the default counts as not set.
  if (map["dither"].empty() && !map["weight"].empty())
    options.dither =
        options.strategy == Strategy::Best1Bin && options.weight == 0.5 ? kUsualDither : 0;
  const auto readList = [&](const char* name, auto& values) {
    using Value = typename std::decay_t<decltype(values)>::value_type;
    if (!map[name].empty()) values.clear();
    for (const cv::FileNode value : map[name]) {
      require(value.isInt() || (value.isReal() && std::is_floating_point_v<Value>), owner.name,
              ": a stored value of ", name, " is not a number");
      values.push_back(static_cast<Value>(value.real()));
    }
  };
  readList("lower", options.lower);
  readList("upper", options.upper);
  readList("integers", options.integers);
}

Problem problemOf(const Options& options, const Owner& owner, int dims, int type,
                  std::vector<double> guesses) {
  const char* name = owner.name;
  require(!options.lower.empty(), name, ": there are no bounds; call setBounds");
  const auto points = static_cast<int>(guesses.size() / dims);
  Problem problem{name, settingsOf(options, owner.method, dims, points),
                  type, options.polishes,
                  {},   {},
                  {},   std::move(guesses)};
  const double population = problem.settings.population;
  require(points <= population, name, ": there are ", points,
          " starting points but populationSize is ", population);
  requireRange(name, "populationSize times runs", population * options.runs, 1, 1 << 28);
  if (owner.method == Method::Cma)
    requireRange(name, "populationSize times dimensions", population * dims, 1, 1 << 27);
  const size_t bounds = std::max(options.lower.size(), options.upper.size());
  require(bounds == 1 || bounds == static_cast<size_t>(dims), name, ": there are bounds for ",
          bounds, " variables but the objective has ", dims);
  for (int d = 0; d < dims; ++d) {
    problem.lower.push_back(boundAt(options.lower, d));
    problem.upper.push_back(boundAt(options.upper, d));
  }
  for (const int variable : options.integers) {
    requireRange(name, "an integer variable", variable, 0, dims - 1);
    problem.isInteger.resize(dims);
    problem.isInteger[variable] = 1;
  }
  return problem;
}

void roundInward(cv::Mat_<float> point, const Options& options) {
  size_t d = 0;
  for (float& value : point) {
    const double lower = boundAt(options.lower, d);
    const double upper = boundAt(options.upper, d++);
    const float next = std::nextafter(value, value < lower ? INFINITY : -INFINITY);
    if ((value < lower || value > upper) && next >= lower && next <= upper) value = next;
  }
}

}  // namespace annex::optim
