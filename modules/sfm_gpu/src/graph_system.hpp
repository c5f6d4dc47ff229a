// A sparse symmetric system with three unknowns for each image, solved by conjugate gradients.
#pragma once

#include "types.hpp"

namespace annex::sfm {

// A Block is a Matrix, or a double that stands for that multiple of the identity.
template <typename Block>
struct GraphSystem {
  // Each row starts with its diagonal block.
  explicit GraphSystem(const std::vector<std::vector<int>>& columnsOfRows) : starts{0} {
    for (const std::vector<int>& row : columnsOfRows) {
      columns.insert(columns.end(), row.begin(), row.end());
      starts.push_back(columns.size());
    }
    blocks.resize(columns.size());
  }

  // Ends when the residual has fallen by `tolerance`. A row of zeros gets zeros.
  std::vector<Vector> solve(std::vector<Vector> residual, double tolerance,
                            int mostIterations) const {
    const int rows = countOf(residual);
    std::vector<Block> inverses(rows);
    for (int i = 0; i < rows; ++i) inverses[i] = inverseOf(blocks[starts[i]]);
    std::vector<Vector> x(rows, Vector{});
    std::vector<Vector> direction = x;
    std::vector<Vector> product = x;
    double first = 0;
    double last = 0;
    for (int iteration = 0; iteration < mostIterations; ++iteration) {
      double now = 0;
      for (int i = 0; i < rows; ++i)
        now += dot(residual[i], product[i] = times(inverses[i], residual[i]));
      first = iteration == 0 ? now : first;
      if (!(now > tolerance * tolerance * first)) break;
      for (int i = 0; i < rows; ++i)
        direction[i] = product[i] + direction[i] * (iteration == 0 ? 0 : now / last);
      multiply(direction, product);
      double curvature = 0;
      for (int i = 0; i < rows; ++i) curvature += dot(direction[i], product[i]);
      if (!(curvature > 0)) break;
      for (int i = 0; i < rows; ++i) {
        x[i] = x[i] + direction[i] * (now / curvature);
        residual[i] = residual[i] - product[i] * (now / curvature);
      }
      last = now;
    }
    return x;
  }

  std::vector<size_t> starts;
  std::vector<int> columns;
  std::vector<Block> blocks;

 private:
  static Vector times(double block, const Vector& v) { return v * block; }
  static Vector times(const Matrix& block, const Vector& v) { return block * v; }
  static double inverseOf(double block) { return block > 0 ? 1 / block : 0; }
  static Matrix inverseOf(const Matrix& block) {
    return block.determinant() > 0 ? block.inverse() : Matrix{};
  }

  void multiply(const std::vector<Vector>& x, std::vector<Vector>& product) const {
    // Waking the threads takes as long as about this many blocks do.
    constexpr size_t kLeastPerThread = 4000;
    const auto ranges = static_cast<int>(
        std::min<size_t>(1 + blocks.size() / kLeastPerThread, cv::getNumThreads()));
    detail::parallelForRanges(
        countOf(x),
        [&](int first, int end) {
          for (int i = first; i < end; ++i) {
            Vector sum{};
            for (size_t k = starts[i]; k < starts[i + 1]; ++k)
              sum = sum + times(blocks[k], x[columns[k]]);
            product[i] = sum;
          }
        },
        ranges);
  }
};

}  // namespace annex::sfm
