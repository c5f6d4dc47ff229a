// Reads and writes the programs' files. Errors name the file.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <opencv2/core.hpp>

#include <annex/detail/files.hpp>

namespace annex::apps {

using Path = std::filesystem::path;
using detail::extensionOf;
using detail::hasStorageName;
using detail::readFile;
using detail::readStorage;
using detail::requireStorageName;
using detail::withoutBom;
using detail::writeFile;
using detail::writeStorage;

// Throws if an output is also an input or another output, or is in a folder that does not exist.
// Empty paths are skipped.
void checkOutputs(const std::vector<Path>& outputs, const std::vector<Path>& inputs);

// An empty path is skipped.
void requirePictureName(const Path& path);

// Writes through a temporary name, as writeFile() and writeStorage() do.
void writePicture(const Path& path, const cv::Mat& picture);

}  // namespace annex::apps
