// What the bindings of collections and of reconstructions share.
#pragma once

#include <filesystem>

#include <nanobind/stl/filesystem.h>

#include <annex/collection_gpu.hpp>

#include "arrays.hpp"

namespace annex::python {

using Path = std::filesystem::path;

// Names need not be UTF-8.
inline nb::bytes asBytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

inline std::vector<nb::bytes> asBytes(const std::vector<std::string>& texts) {
  std::vector<nb::bytes> all;
  all.reserve(texts.size());
  for (const std::string& text : texts) all.push_back(asBytes(text));
  return all;
}

// read(path, restarts) gives a video's first or next frame, which is empty at the end.
using FrameReader = nb::typed<nb::callable, Array(Path, bool)>;

inline VideoSource::Reader framesFrom(const FrameReader& read, const Path& path) {
  return [&read, path, isFirst = true](cv::Mat& frame) mutable {
    const nb::gil_scoped_acquire gil;
    frame = nb::cast<const Array&>(read(path, std::exchange(isFirst, false))).host.clone();
    return !frame.empty();
  };
}

inline std::vector<VideoSource> videosFrom(const FrameReader& read,
                                           const std::vector<Path>& paths) {
  std::vector<VideoSource> videos;
  videos.reserve(paths.size());
  for (const Path& path : paths)
    videos.push_back({path.stem(), [&read, path] { return framesFrom(read, path); }});
  return videos;
}

}  // namespace annex::python
