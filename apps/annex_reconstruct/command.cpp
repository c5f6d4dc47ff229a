// From a video, photographs or a database to cameras, points and a dataset.
#include <iostream>

#include <annex/sfm_gpu.hpp>

#include "common/capture.hpp"

namespace annex::apps {
namespace {

// The exit code if the photographs do not suffice.
constexpr int kPoorCapture = 3;

class SharingReconstructor final : public Reconstructor {
 public:
  SharingReconstructor(const ReconstructorOptions& options, detail::Ranks* ranks)
      : Reconstructor(options), ranks_(ranks) {}

  CollectionSummary match(const CollectionMatcher& matcher, const std::string& photographs,
                          const std::string& database,
                          const ProgressCallback& progress) const override {
    return matchOnAnyRanks(matcher, ranks_, photographs, database, progress);
  }

 private:
  detail::Ranks* ranks_;
};

void printScene(const ReconstructedScene& scene) {
  constexpr size_t kMostNamed = 5;
  const Reconstruction::Model& model = scene.models[0];
  double errors = 0;
  double observations = 0;
  for (const ColmapModel::Point& point : model.points) {
    errors += point.error * static_cast<double>(point.track.size());
    observations += static_cast<double>(point.track.size());
  }
  std::cout << model.images.size() << " of " << scene.photographs
            << " photographs are in the model, with " << model.points.size()
            << cv::format(" points and a mean error of %.2f px\n", errors / observations);
  if (model.origin)
    std::cout << cv::format("it is in metres east, north and up from %.6f, %.6f\n",
                            (*model.origin)[0], (*model.origin)[1]);
  std::vector<std::string> sizes;
  for (size_t i = 1; i < std::min(scene.models.size(), kMostNamed + 1); ++i)
    sizes.push_back(std::to_string(scene.models[i].images.size()));
  if (!sizes.empty())
    std::cout << "other models: " << scene.models.size() - 1 << ", of " << joined(sizes, ", ")
              << " photographs" << (scene.models.size() > kMostNamed + 1 ? " and fewer\n" : "\n");
  for (size_t i = 0; i < std::min(scene.leftOut.size(), kMostNamed); ++i)
    std::cout << "left out " << printable(scene.leftOut[i].name + ": " + scene.leftOut[i].reason)
              << '\n';
  if (scene.leftOut.size() > kMostNamed)
    std::cout << "left out " << scene.leftOut.size() - kMostNamed
              << " more, which the report lists\n";
}

class ReconstructCommand {
 public:
  void declare(CLI::App& app) {
    app.add_option("input", inputs_,
                   "One or more videos, a folder of photographs, or a COLMAP database")
        ->required();
    app.add_option("-o,--output", folder_, "The folder for the dataset")->required();
    app.add_flag_callback(
        "--no-images", [this] { options_.writesImages = false; },
        "Stop at the models in distorted/");
    app.add_option("--frames", options_.frames,
                   "Take so many frames from the videos; by default their motion decides")
        ->check(CLI::Range(1, INT_MAX));
    app.add_option("--photographs", options_.photographs,
                   "The folder of a database's photographs, from which the dataset is made");
    app.add_flag("--hold-cameras", options_.mapper.holdCameras,
                 "Keep the parameters of --camera or of the database exactly");
    declareCollectionOptions(app, options_.collection);
  }

  int run(detail::Ranks* ranks, const VideoOpener& opener) const {
    const Stopwatch clock;
    const SharingReconstructor reconstructor(options_, ranks);
    const bool isDatabase = inputs_.size() == 1 && Reconstructor::isDatabase(inputs_[0]);
    if (ranks != nullptr && ranks->rank() > 0) {
      if (!isDatabase) reconstructor.match(CollectionMatcher(options_.collection), {}, {}, {});
      return 0;
    }
    const bool isVideo = !isDatabase && areVideos(inputs_);
    announceBackendOf(options_.collection);
    ReconstructedScene scene;
    try {
      scene = isVideo ? reconstructor.run(videosAt(inputs_, opener), folder_, showProgress())
                      : reconstructor.run(inputs_[0], folder_, showProgress());
    } catch (const cv::Exception& error) {
      if (error.code != cv::Error::StsNoConv) throw;
      warn(error.err);
      return kPoorCapture;
    }
    for (const std::string& warning : scene.warnings) warn(warning);
    printScene(scene);
    if (isDatabase && options_.writesImages && options_.photographs.empty())
      std::cout << "only the models were written; --photographs gives the dataset too\n";
    std::cout << cv::format("done after %.2f s; open ", clock.milliseconds() / 1000)
              << printable(folder_ / "report.html") << '\n';
    if (scene.advice.empty()) return 0;
    warn(scene.advice);
    return kPoorCapture;
  }

 private:
  std::vector<Path> inputs_;
  Path folder_;
  ReconstructorOptions options_;
};

}  // namespace

int runReconstruct(int argc, char** argv, const VideoOpener& opener) {
  ReconstructCommand command;
  return runOnAnyRanks(
      "annex_reconstruct",
      "Finds the cameras and points of a video or photographs, and writes a dataset for Gaussian "
      "splatting or nerfstudio. An interrupted run goes on when "
      "started again. It exits with 3 if under half of the photographs are in the largest model.",
      argc, argv, [&](CLI::App& app) { command.declare(app); },
      [&](detail::Ranks* ranks) { return command.run(ranks, opener); });
}

}  // namespace annex::apps
