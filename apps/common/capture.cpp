#include "common/capture.hpp"

#include <csignal>

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "common/video.hpp"
#include "mpi/ranks.hpp"

namespace annex::apps {
namespace {

// Null unless mpiexec has started several processes.
std::unique_ptr<detail::Ranks> startRanks() {
  const auto exceedsOne = [](const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr && std::string(value) != "1";
  };
  if (!exceedsOne("OMPI_COMM_WORLD_SIZE") && !exceedsOne("PMI_SIZE")) return nullptr;
  // Open MPI's own plug-ins need its symbols to be global.
  void* plugin = dlopen("libannex_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  if (plugin == nullptr) {
    throw std::runtime_error(
        std::string("mpiexec needs a build that was made with MPI installed (") + dlerror() + ")");
  }
  std::unique_ptr<detail::Ranks> ranks;
  reinterpret_cast<decltype(&annexStartRanks)>(dlsym(plugin, "annexStartRanks"))(ranks);
  if (!ranks) throw std::runtime_error("this MPI cannot be called from several threads");
  return ranks;
}

}  // namespace

void declareCollectionOptions(CLI::App& app, CollectionOptions& options) {
  using Decoder = CollectionOptions::JpegDecoder;
  const CLI::Range positive(1, INT_MAX);
  app.add_option("--masks", options.masks,
                 "A folder with a.jpg.png for a.jpg, or one mask for all; black is ignored");
  app.add_option(
         "--camera", options.camera,
         "A COLMAP model, alone or with the parameters of all photographs: PINHOLE,fx,fy,cx,cy")
      ->capture_default_str();
  app.add_flag("--single-camera", options.singleCamera, "All photographs share one camera");
  app.add_flag("--camera-per-folder", options.cameraPerFolder,
               "The photographs of one folder and size share a camera");
  app.add_flag("--camera-per-image", options.cameraPerImage, "No two photographs share a camera");
  app.add_option("--max-image-size", options.maxImageSize, "A longer side is reduced to this")
      ->capture_default_str();
  app.add_option("--max-features", options.maxFeatures, "Of each photograph")
      ->capture_default_str();
  app.add_flag("--exhaustive", options.allPairs,
               "Match all pairs; the default up to 100 photographs");
  app.add_option("--neighbours,--neighbors", options.neighbours,
                 "Match each photograph with the N most like it")
      ->check(positive);
  app.add_option("--sequential", options.sequential,
                 "Match each photograph with the next N by name")
      ->check(positive);
  app.add_option("--pairs", options.pairsFile, "Match the pairs in this file, two names a line");
  app.add_flag_callback(
      "--no-guided", [&options] { options.guided = false; },
      "Do not search verified pairs a second time");
  app.add_flag("--tensor", options.tensor, "Add tensor matching on pairs with 100 inliers");
  app.add_option("--devices", options.devices, "The GPUs that share the work, such as 0,1")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option("--memory", options.memory, "The budget on the host and on a GPU, in MiB")
      ->capture_default_str();
  addChoice<Decoder>(app, "--jpeg-decoder", options.jpegDecoder,
                     {{"auto", Decoder::Auto}, {"nvjpeg", Decoder::Nvjpeg}, {"cpu", Decoder::Cpu}},
                     "By default nvJPEG decodes, and encodes, if the folder repays its start-up");
}

int runOnAnyRanks(const char* name, const char* description, int argc, char** argv,
                  const std::function<void(CLI::App&)>& declare,
                  const std::function<int(detail::Ranks*)>& body) {
  // A limit on file sizes then gives an error, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  std::unique_ptr<detail::Ranks> ranks;
  const int status = runProgram(name, description, argc, argv, declare, [&] {
    ranks = startRanks();
    return body(ranks.get());
  });
  if (ranks) ranks->finish(status);
  return status;
}

CollectionSummary matchOnAnyRanks(const CollectionMatcher& matcher, detail::Ranks* ranks,
                                  const std::string& folder, const std::string& database,
                                  const ProgressCallback& progress) {
  return ranks == nullptr ? matcher.run(folder, database, progress)
                          : detail::runOnRanks(matcher, *ranks, folder, database, progress);
}

void announceBackendOf(const CollectionOptions& options) {
  announceBackend(options.devices.empty() ? Stream::Null()
                                          : Stream(Backend::CUDA, options.devices[0]));
}

bool areVideos(const std::vector<Path>& inputs) {
  for (const Path& input : inputs) {
    std::error_code error;
    const bool isFolder = std::filesystem::is_directory(input, error);
    if (error) throw std::runtime_error(input.string() + ": " + error.message());
    if (isFolder && inputs.size() == 1) return false;
    if (isFolder || cv::haveImageReader(input.string()))
      throw std::runtime_error(
          input.string() +
          ": is not a video; give either videos, or one folder that holds all the photographs");
  }
  return true;
}

std::vector<VideoSource> videosAt(const std::vector<Path>& paths, const VideoOpener& opener) {
  std::vector<VideoSource> sources;
  sources.reserve(paths.size());
  const auto hasWarned = std::make_shared<bool>();
  for (const Path& path : paths) {
    const auto open = [=] {
      return [=, video = opener ? opener(path) : openVideo(path, "a folder"),
              hasFrames = false](cv::Mat& frame) mutable {
        if (video.read(frame)) {
          // Cameras have square pixels, but those of DV and HDV are not.
          if (video.pixelAspect != 1)
            cv::resize(frame, frame, {}, std::max(video.pixelAspect, 1.0),
                       std::max(1 / video.pixelAspect, 1.0), cv::INTER_CUBIC);
          return hasFrames = true;
        }
        if (hasFrames && !video.damage().empty() && !std::exchange(*hasWarned, true))
          warn(path.string() + ": is damaged, so frames may be missing or spoilt (" +
               video.damage() + ")");
        return false;
      };
    };
    sources.push_back({path.stem().string(), open});
  }
  return sources;
}

}  // namespace annex::apps
