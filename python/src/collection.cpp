#include <annex/detail/photographs.hpp>

#include "captures.hpp"
#include "module.hpp"
#include "watch.hpp"

namespace annex::python {
namespace {

using Options = CollectionOptions;
using Summary = CollectionSummary;

Summary matchCollection(const Path& folder, const Path& database, const Options& options,
                        const Reporter& reporter) {
  return watch(reporter, [&](const ProgressCallback& report) {
    return CollectionMatcher(options).run(folder, database, report);
  });
}

std::vector<Path> framesOf(const std::vector<Path>& paths, const FrameReader& read,
                           const Path& folder, int count, const Reporter& reporter) {
  const std::vector<std::string> names = watch(reporter, [&](const ProgressCallback& report) {
    return extractFrames(videosFrom(read, paths), folder, count, report);
  });
  return {names.begin(), names.end()};
}

}  // namespace

void bindCollection(nb::module_& module) {
  nb::enum_<Options::JpegDecoder>(module, "JpegDecoder")
      .value("AUTO", Options::JpegDecoder::Auto)
      .value("NVJPEG", Options::JpegDecoder::Nvjpeg)
      .value("CPU", Options::JpegDecoder::Cpu);
  nb::class_<Options>(module, "CollectionOptions")
      .def(nb::init<>())
      .def("set_paths",
           [](Options& self, const Path& masks, const Path& pairs) {
             std::tie(self.masks, self.pairsFile) = std::tie(masks, pairs);
           })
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
      .def_rw("jpeg_decoder", &Options::jpegDecoder)
      .def_rw("camera_per_folder", &Options::cameraPerFolder)
      .def_rw("camera_per_image", &Options::cameraPerImage)
      .def_rw("overwrite", &Options::overwrite)
      .def_rw("memory", &Options::memory);
  nb::class_<Summary>(module, "CollectionSummary")
      .def_prop_ro("images", [](const Summary& self) { return asBytes(self.images); })
      .def_prop_ro("warnings", [](const Summary& self) { return asBytes(self.warnings); })
      .def("verified_pairs",
           [](const Summary& self) { return Queue().give(rowsOf(self.verifiedPairs, CV_32S)); })
      .def_ro("keypoints", &Summary::keypoints)
      .def_ro("tried_pairs", &Summary::triedPairs)
      .def_ro("cameras", &Summary::cameras)
      .def_ro("guessed_focal_lengths", &Summary::guessedFocalLengths)
      .def_ro("gps_positions", &Summary::gpsPositions)
      .def_ro("still_pairs", &Summary::stillPairs)
      .def_ro("backdrop_pairs", &Summary::backdropPairs)
      .def_ro("groups", &Summary::groups)
      .def_ro("new_images", &Summary::newImages)
      .def_ro("new_pairs", &Summary::newPairs);
  module.def("extract_frames", &framesOf, WithoutGil());
  module.def("match_collection", &matchCollection, WithoutGil());
  module.def("use_heif_library", [](const Path& path) { detail::useHeifLibrary(path); });
}

}  // namespace annex::python
