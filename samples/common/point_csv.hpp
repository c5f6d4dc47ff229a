#pragma once

#include <vector>

#include "common/files.hpp"

namespace annex::samples {

// The columns x and y of a UTF-8 table, as spreadsheets and people save it. Whatever stands above
// the header, and empty rows, are skipped. Errors name the line.
std::vector<cv::Point2d> readPointCsv(const Path& path);

}  // namespace annex::samples
