// Reads and writes the samples' files. Errors name the file.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <opencv2/core.hpp>

namespace annex::samples {

using Path = std::filesystem::path;

// In lower case, with the dot.
std::string extensionOf(const Path& path);

// Whether writeStorage() takes this name.
bool hasStorageName(const Path& path);

std::string readFile(const Path& path, size_t maxBytes);

// 8-bit grey. A deeper image is refused, since no one scaling suits all of them.
cv::Mat readGreyImage(const Path& path);

// Throws if an output is also an input or another output, or is in a folder that does not exist.
// Empty paths are skipped.
void checkOutputs(const std::vector<Path>& outputs, const std::vector<Path>& inputs);

// These three write through a temporary name, so a failure leaves an earlier file whole.
void writeFile(const Path& path, std::string_view content);
void writePicture(const Path& path, const cv::Mat& picture);
void writeStorage(const Path& path, const std::function<void(cv::FileStorage&)>& fill);

}  // namespace annex::samples
