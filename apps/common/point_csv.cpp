#include "common/point_csv.hpp"

namespace annex::apps {

std::vector<cv::Point2d> readPointCsv(const Path& path, bool keepsAllRows) {
  constexpr size_t kMaxBytes = size_t{16} << 20;
  const Text text(path, kMaxBytes);
  Table table(text, {"x", "y"}, {true, keepsAllRows});
  const size_t xColumn = table.onlyColumn("x");
  const size_t yColumn = table.onlyColumn("y");
  if (std::max(xColumn, yColumn) == table.names().size())
    throw std::runtime_error(path.string() +
                             ": has no header with the columns x and y; it must be CSV in UTF-8");
  std::vector<cv::Point2d> points;
  table.read([&] { points.clear(); },
             [&](const TableRow& row) {
               const double x = row.number(xColumn);
               points.emplace_back(x, row.number(yColumn));
             });
  return points;
}

}  // namespace annex::apps
