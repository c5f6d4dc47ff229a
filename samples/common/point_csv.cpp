#include "common/point_csv.hpp"

#include "common/table.hpp"

namespace annex::samples {

std::vector<cv::Point2d> readPointCsv(const Path& path) {
  constexpr size_t kMaxBytes = size_t{16} << 20;
  std::vector<cv::Point2d> points;
  size_t xColumn = 0;
  size_t yColumn = 0;
  readTable(
      path, kMaxBytes, {"x", "y"},
      [&](const Fields& names) {
        xColumn = columnOf(names, "x");
        yColumn = columnOf(names, "y");
      },
      [&](const TableRow& row) {
        const double x = row.number(xColumn);
        points.emplace_back(x, row.number(yColumn));
      });
  return points;
}

}  // namespace annex::samples
