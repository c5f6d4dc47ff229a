// Reads and writes the samples' files. Errors name the file.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <opencv2/core.hpp>

#include <annex/detail/files.hpp>

namespace annex::samples {

using Path = std::filesystem::path;
using detail::hasStorageName;
using detail::writeFile;
using detail::writeStorage;

// In lower case, with the dot.
std::string extensionOf(const Path& path);

std::string readFile(const Path& path, size_t maxBytes);

// 8-bit grey. A deeper image is refused, since no one scaling suits all of them.
cv::Mat readGreyImage(const Path& path);

// Throws if an output is also an input or another output, or is in a folder that does not exist.
// Empty paths are skipped.
void checkOutputs(const std::vector<Path>& outputs, const std::vector<Path>& inputs);

// Writes through a temporary name, as writeFile() and writeStorage() do.
void writePicture(const Path& path, const cv::Mat& picture);

}  // namespace annex::samples
