#include <unordered_map>

#include <annex/sfm_gpu.hpp>

#include "captures.hpp"
#include "common/commands.hpp"
#include "module.hpp"
#include "watch.hpp"

namespace annex::python {
namespace {

using SceneModel = Reconstruction::Model;

// The cameras; and the images' cameras, the poses, the points, their colours and errors, the
// observations and their pixels. All are numbered from 0.
std::pair<std::vector<Camera>, std::vector<Array>> arraysOf(const SceneModel& model) {
  std::vector<Camera> cameras;
  std::unordered_map<int, int> cameraIndices;
  for (const auto& [id, camera] : model.cameras) {
    cameraIndices.emplace(id, cameras.size());
    cameras.push_back(camera);
  }
  std::unordered_map<int, int> imageIndices;
  std::vector<cv::Mat> arrays(7);
  for (const ColmapModel::Image& image : model.images) {
    imageIndices.emplace(image.id, imageIndices.size());
    arrays[0].push_back(cameraIndices.at(image.cameraId));
    arrays[1].push_back(image.pose);
  }
  for (const ColmapModel::Point& point : model.points) {
    for (const cv::Vec2i& seen : point.track) {
      const int image = imageIndices.at(seen[0]);
      arrays[5].push_back(cv::Vec2i(image, arrays[2].rows));
      arrays[6].push_back(model.images[image].keypoints[seen[1]]);
    }
    arrays[2].push_back(point.position);
    arrays[3].push_back(point.colour);
    arrays[4].push_back(point.error);
  }
  std::vector<Array> given;
  given.reserve(arrays.size());
  for (const cv::Mat& array : arrays) given.push_back(Queue().give(array.reshape(1)));
  return {cameras, given};
}

ReconstructedScene mapDatabase(const Path& database, bool holdCameras, const Reporter& reporter) {
  return {watch(reporter,
                [&](const ProgressCallback& report) {
                  return Mapper({holdCameras}).run(database, report);
                }),
          {},
          0,
          {},
          {}};
}

// `read` is for videos, and None for a folder or a database.
ReconstructedScene reconstructScene(const std::vector<Path>& sources,
                                    const std::optional<FrameReader>& read, const Path& folder,
                                    const CollectionOptions& collection, bool holdCameras,
                                    int frames, bool writesImages, const Path& photographs,
                                    const Reporter& reporter) {
  const Reconstructor reconstructor({collection, {holdCameras}, frames, writesImages, photographs});
  return watch(reporter, [&](const ProgressCallback& report) {
    return read ? reconstructor.run(videosFrom(*read, sources), folder, report)
                : reconstructor.run(sources.at(0), folder, report);
  });
}

template <int (*Run)(int, char**, const apps::VideoOpener&)>
int runCommand(const std::vector<Path>& arguments, const FrameReader& read) {
  std::vector<char*> argv;
  argv.reserve(arguments.size());
  for (const Path& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  // The reader gives its own warning of damage.
  return Run(static_cast<int>(argv.size()), argv.data(), [&](const Path& path) {
    return apps::Video{framesFrom(read, path), [] { return std::string(); }};
  });
}

}  // namespace

void bindReconstruction(nb::module_& module) {
  nb::class_<SceneModel>(module, "Model")
      .def("arrays", &arraysOf)
      .def("names",
           [](const SceneModel& self) {
             std::vector<nb::bytes> names;
             names.reserve(self.images.size());
             for (const ColmapModel::Image& image : self.images)
               names.push_back(asBytes(image.name));
             return names;
           })
      .def("origin", [](const SceneModel& self) {
        return self.origin ? std::optional(std::tuple((*self.origin)[0], (*self.origin)[1],
                                                      (*self.origin)[2]))
                           : std::nullopt;
      });
  nb::class_<ReconstructedScene>(module, "ReconstructedScene")
      .def_ro("models", &ReconstructedScene::models)
      .def_ro("dataset", &ReconstructedScene::dataset)
      .def_ro("advice", &ReconstructedScene::advice)
      .def_prop_ro("warnings",
                   [](const ReconstructedScene& self) { return asBytes(self.warnings); })
      .def("left_out",
           [](const ReconstructedScene& self) {
             std::vector<std::pair<nb::bytes, nb::bytes>> all;
             all.reserve(self.leftOut.size());
             for (const LeftOut& input : self.leftOut)
               all.emplace_back(asBytes(input.name), asBytes(input.reason));
             return all;
           })
      .def(
          "write", [](const ReconstructedScene& self, const Path& folder) { self.write(folder); },
          WithoutGil());
  module.def("is_database", [](const Path& path) { return Reconstructor::isDatabase(path); });
  module.def("map_database", &mapDatabase, WithoutGil());
  module.def("reconstruct", &reconstructScene, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), WithoutGil());
  module.def("run_colmap", &runCommand<apps::runColmap>, WithoutGil());
  module.def("run_reconstruct", &runCommand<apps::runReconstruct>, WithoutGil());
}

}  // namespace annex::python
