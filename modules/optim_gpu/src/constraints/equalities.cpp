#include "constraints/equalities.hpp"

#include <algorithm>

namespace annex::optim {
namespace {

// These two are shares of a constraint's spread, its median distance from its median.
constexpr double kWidest = 1e-2;
constexpr double kBand = 2e-2;
// A band never holds much more than this share of the first population.
constexpr double kShareInBand = 0.1;

double quantileOf(const cv::Mat& column, double share) {
  Matrix sorted;
  cv::sort(column, sorted, cv::SORT_EVERY_COLUMN);
  return sorted(static_cast<int>(share * sorted.rows));
}

// Whether the two columns have the same sum in every row.
bool areOpposed(const Matrix& values, int first, int second, double epsilon) {
  const double sum = values(0, first) + values(0, second);
  for (int y = 1; y < values.rows; ++y) {
    const double noise = 8 * epsilon * (std::abs(values(y, first)) + std::abs(values(0, first)));
    if (!(std::abs(values(y, first) + values(y, second) - sum) <= noise)) return false;
  }
  return true;
}

// Whether one column falls as the other rises, and they change their signs together. So it is for
// halves that are written in different terms, such as x^2 >= 1 and |x| <= 1.
bool crossTogether(const Matrix& values, int first, int second) {
  constexpr int kLeastRows = 8;
  std::vector<std::pair<double, double>> rows(values.rows);
  for (int y = 0; y < values.rows; ++y) rows[y] = {values(y, first), values(y, second)};
  const auto failsOne = [](const auto& row) { return (row.first > 0) != (row.second > 0); };
  if (values.rows < kLeastRows || !std::all_of(rows.begin(), rows.end(), failsOne)) return false;
  std::sort(rows.begin(), rows.end());
  const auto failsToFall = [](const auto& a, const auto& b) { return !(b.second < a.second); };
  return rows.front().first < 0 && rows.back().first > 0 &&
         std::adjacent_find(rows.begin(), rows.end(), failsToFall) == rows.end();
}

double spreadOf(const Matrix& column) {
  return quantileOf(cv::abs(column - quantileOf(column, 0.5)), 0.5);
}

// Such a constraint is on integers, and the polish cannot move those to close a band.
bool hasWholeSteps(const Matrix& column) {
  return std::all_of(column.begin(), column.end(), [&](double value) {
    return value - column(0) == std::rint(value - column(0)) && std::abs(value) < 1e6;
  });
}

}  // namespace

Equalities Equalities::none(int constraints) {
  return {std::vector<int>(constraints, -1), Matrix(1, constraints, 0.0),
          Matrix(1, constraints, 0.0)};
}

Equalities Equalities::among(const Matrix& values, double epsilon) {
  Equalities found = none(values.cols);
  Matrix finite;
  for (int y = 0; y < values.rows; ++y) {
    if (cv::checkRange(values.row(y))) finite.push_back(values.row(y));
  }
  for (int first = 0; first < finite.cols; ++first) {
    const Matrix column = finite.col(first).clone();
    const double spread = spreadOf(column);
    for (int second = first + 1; second < finite.cols && found.partners[first] < 0; ++second) {
      if (found.partners[second] >= 0) continue;
      const bool isOpposed = areOpposed(finite, first, second, epsilon);
      const double width = isOpposed ? -finite(0, first) - finite(0, second) : 0;
      if (isOpposed ? !(std::abs(width) < kWidest * spread) : !crossTogether(finite, first, second))
        continue;
      // From the first half's units to the second's.
      const double factor = isOpposed ? 1 : spreadOf(finite.col(second).clone()) / spread;
      const double near = quantileOf(cv::max(column, finite.col(second) / factor), kShareInBand);
      const double band = hasWholeSteps(column) ? 0 : std::clamp(near, 0.0, kBand * spread);
      for (const int half : {first, second}) {
        found.partners[half] = first + second - half;
        found.widths(half) = std::max(width, 0.0);
        found.bands(half) = half == first ? band : band * factor;
      }
    }
  }
  return found;
}

}  // namespace annex::optim
