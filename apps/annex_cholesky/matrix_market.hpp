#pragma once

#include "common/files.hpp"

namespace annex::apps {

// A real symmetric matrix from a Matrix Market file, as dense CV_64F. Repeated entries add up.
// Errors name the line, or the row from 1.
cv::Mat readSymmetricMatrix(const Path& path);

}  // namespace annex::apps
