#include <filesystem>

#include <nanobind/stl/filesystem.h>

#include <annex/collection_gpu.hpp>

#include "module.hpp"
#include "watch.hpp"

namespace annex::python {
namespace {

using Options = CollectionOptions;
using Summary = CollectionSummary;
using Path = std::filesystem::path;

// Names need not be UTF-8.
std::vector<nb::bytes> asBytes(const std::vector<std::string>& texts) {
  std::vector<nb::bytes> all;
  all.reserve(texts.size());
  for (const std::string& text : texts) all.emplace_back(text.data(), text.size());
  return all;
}

// The value of a report is its stage.
Summary run(const Path& folder, const Path& database, Options options, const Path& masks,
            const Path& pairs, int decoder, const Reporter& reporter) {
  options.masks = masks;
  options.pairsFile = pairs;
  options.jpegDecoder = static_cast<Options::JpegDecoder>(decoder);
  return watch(reporter, [&](const ProgressCallback& report) {
    return CollectionMatcher(options).run(folder, database, [&](const CollectionProgress& now) {
      return report({now.done, now.total, static_cast<double>(now.stage)});
    });
  });
}

}  // namespace

void bindCollection(nb::module_& module) {
  nb::class_<Options>(module, "CollectionOptions")
      .def(nb::init<>())
      .def_rw("camera", &Options::camera)
      .def_rw("single_camera", &Options::singleCamera)
      .def_rw("max_image_size", &Options::maxImageSize)
      .def_rw("max_features", &Options::maxFeatures)
      .def_rw("all_pairs", &Options::allPairs)
      .def_rw("sequential", &Options::sequential)
      .def_rw("neighbours", &Options::neighbours)
      .def_rw("guided", &Options::guided)
      .def_rw("tensor", &Options::tensor)
      .def_rw("devices", &Options::devices)
      .def_rw("memory", &Options::memory);
  nb::class_<Summary>(module, "CollectionSummary")
      .def_prop_ro("images", [](const Summary& self) { return asBytes(self.images); })
      .def_prop_ro("warnings", [](const Summary& self) { return asBytes(self.warnings); })
      .def("verified_pairs",
           [](const Summary& self) { return Queue().give(rowsOf(self.verifiedPairs, CV_32S)); })
      .def_ro("keypoints", &Summary::keypoints)
      .def_ro("tried_pairs", &Summary::triedPairs)
      .def_ro("groups", &Summary::groups)
      .def_ro("new_images", &Summary::newImages)
      .def_ro("new_pairs", &Summary::newPairs);
  module.def("match_collection", &run, WithoutGil());
}

}  // namespace annex::python
