#include "common/point_csv.hpp"

#include "common/table.hpp"

namespace annex::samples {

std::vector<cv::Point2d> readPointCsv(const Path& path) {
  constexpr size_t kMaxBytes = size_t{16} << 20;
  const Text text(path, kMaxBytes);
  const std::optional<Header> header = findHeaderWith(text.view(), {"x", "y"});
  if (!header)
    throw std::runtime_error(path.string() +
                             ": has no header with the columns x and y; it must be CSV in UTF-8");
  Table table(text, *header);
  const size_t xColumn = table.onlyColumn("x");
  const size_t yColumn = table.onlyColumn("y");
  std::vector<cv::Point2d> points;
  table.read([&] { points.clear(); },
             [&](const TableRow& row) {
               const double x = row.number(xColumn);
               points.emplace_back(x, row.number(yColumn));
             });
  return points;
}

}  // namespace annex::samples
