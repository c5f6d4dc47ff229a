#pragma once

#include <vector>

#include "common/files.hpp"

namespace annex::samples {

// The columns x and y of a table.
std::vector<cv::Point2d> readPointCsv(const Path& path);

}  // namespace annex::samples
