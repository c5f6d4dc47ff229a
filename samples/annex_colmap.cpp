// Makes a COLMAP database of features and verified matches from a folder of photographs.
#include <dlfcn.h>

#include <csignal>
#include <iostream>

#include "colmap/mpi_ranks.hpp"
#include "colmap/report.hpp"
#include "common/files.hpp"
#include "common/program.hpp"

namespace annex::samples {
namespace {

namespace fs = std::filesystem;
using Stage = CollectionProgress::Stage;

struct Options {
  void declare(CLI::App& app) {
    using Decoder = CollectionOptions::JpegDecoder;
    const CLI::Range positive(1, INT_MAX, "POSITIVE");
    app.add_option("folder", folder, "The photographs, with subfolders")->required();
    app.add_option("-o,--output", database, "The database, which is made or added to")->required();
    app.add_option("--plot", plot, "A picture of the match matrix");
    app.add_option("--masks", job.masks, "A folder with a.jpg.png for a.jpg; black is ignored");
    app.add_option(
           "--camera", job.camera,
           "A COLMAP model, alone or with the parameters of all photographs: PINHOLE,fx,fy,cx,cy")
        ->capture_default_str();
    app.add_flag("--single-camera", job.singleCamera, "All photographs share one camera");
    app.add_option("--max-image-size", job.maxImageSize, "A longer side is reduced to this")
        ->capture_default_str();
    app.add_option("--max-features", job.maxFeatures, "Of each photograph")->capture_default_str();
    app.add_flag("--exhaustive", job.allPairs,
                 "Match all pairs; the default up to 300 photographs");
    app.add_option("--neighbours,--neighbors", job.neighbours,
                   "Match each photograph with the N most like it; above 300 the default is 50")
        ->check(positive);
    app.add_option("--sequential", job.sequential, "Match each photograph with the next N by name")
        ->check(positive);
    app.add_option("--pairs", job.pairsFile, "Match the pairs in this file, two names a line");
    app.add_flag("!--no-guided", job.guided, "Do not search verified pairs a second time");
    app.add_flag("--tensor", job.tensor, "Add tensor matching on pairs with 100 inliers");
    app.add_option("--devices", job.devices, "The GPUs that share the work, such as 0,1")
        ->delimiter(',')
        ->allow_extra_args(false);
    app.add_option("--memory", job.memory, "The budget on the host and on a GPU, in MiB")
        ->capture_default_str();
    const std::map<std::string, Decoder> decoders{
        {"auto", Decoder::Auto}, {"nvjpeg", Decoder::Nvjpeg}, {"cpu", Decoder::Cpu}};
    app.add_option_function<std::string>(
           "--jpeg-decoder",
           [this, decoders](const std::string& name) { job.jpegDecoder = decoders.at(name); },
           "By default nvJPEG decodes if the folder repays its start-up")
        ->check(CLI::IsMember(decoders));
  }

  std::string folder;
  std::string database;
  std::string plot;
  CollectionOptions job;
};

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

void checkPaths(const Options& options) {
  checkOutputs({options.database, options.plot}, {options.job.pairsFile});
  requirePictureName(options.plot);
  if (!options.plot.empty() &&
      *fs::relative(fs::absolute(options.plot), options.folder).begin() != "..")
    throw std::runtime_error(options.plot +
                             ": is among the photographs, and would be taken for one");
}

class StageProgress {
 public:
  StageProgress() = default;
  StageProgress(const StageProgress&) = delete;
  StageProgress& operator=(const StageProgress&) = delete;
  ~StageProgress() {
    if (line_) line_->clear();
  }

  bool show(const CollectionProgress& report) {
    if (!line_ || report.stage != stage_) {
      line_.emplace(report.stage == Stage::Extraction  ? "photographs read"
                    : report.stage == Stage::Retrieval ? "photographs indexed"
                                                       : "pairs matched",
                    report.total);
    }
    stage_ = report.stage;
    line_->show(report.done);
    return true;
  }

 private:
  Stage stage_ = Stage::Extraction;
  std::optional<Progress> line_;
};

CollectionSummary match(const CollectionMatcher& matcher, const Options& options,
                        detail::Ranks* ranks) {
  StageProgress progress;
  const auto show = [&](const CollectionProgress& report) { return progress.show(report); };
  return ranks == nullptr
             ? matcher.run(options.folder, options.database, show)
             : detail::runOnRanks(matcher, *ranks, options.folder, options.database, show);
}

int run(const Options& options, detail::Ranks* ranks) {
  const Stopwatch clock;
  const CollectionMatcher matcher(options.job);
  if (ranks != nullptr && ranks->rank() > 0) {
    match(matcher, options, ranks);
    return 0;
  }
  checkPaths(options);
  const std::vector<int>& devices = options.job.devices;
  announceBackend(devices.empty() ? Stream::Null() : Stream(Backend::CUDA, devices[0]));
  const CollectionSummary summary = match(matcher, options, ranks);
  for (const std::string& warning : summary.warnings) warn(warning);
  printSummary(summary);
  if (!options.plot.empty()) writePicture(options.plot, drawMatchMatrix(summary));
  std::cout << printable(options.database)
            << cv::format(" is complete after %.2f s\n", clock.milliseconds() / 1000);
  return 0;
}

}  // namespace
}  // namespace annex::samples

int main(int argc, char** argv) {
  using namespace annex::samples;
  // A limit on file sizes then gives an error, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  Options options;
  std::unique_ptr<annex::detail::Ranks> ranks;
  const int status = runProgram(
      "annex_colmap",
      "Does the work of COLMAP's feature_extractor and matchers. An interrupted run goes on when "
      "started again. The options that choose pairs add up.",
      argc, argv, [&](CLI::App& app) { options.declare(app); },
      [&] {
        ranks = startRanks();
        return run(options, ranks.get());
      });
  if (ranks) ranks->finish(status);
  return status;
}
