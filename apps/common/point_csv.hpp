#pragma once

#include <vector>

#include "common/table.hpp"

namespace annex::apps {

// The columns x and y of a table.
std::vector<cv::Point2d> readPointCsv(const Path& path, bool keepsAllRows = false);

}  // namespace annex::apps
