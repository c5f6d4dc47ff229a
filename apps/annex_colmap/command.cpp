// Makes a COLMAP database of features and verified matches from photographs or video.
#include <iostream>

#include <opencv2/imgcodecs.hpp>

#include "annex_colmap/report.hpp"
#include "common/capture.hpp"

namespace annex::apps {
namespace {

class ColmapCommand {
 public:
  void declare(CLI::App& app) {
    app.add_option("input", inputs_,
                   "A folder of photographs, with subfolders, or one or more videos")
        ->required();
    app.add_option("-o,--output", database_, "The database, which is made or added to")->required();
    app.add_flag("--overwrite", options_.overwrite, "Empty the database first");
    app.add_option("--frames", frames_,
                   "Take so many frames from the videos; by default their motion decides")
        ->check(CLI::Range(1, INT_MAX));
    app.add_option("--frames-folder", folder_,
                   "Where those go; by default frames, beside the database");
    app.add_option("--plot", plot_, "A picture of the match matrix");
    declareCollectionOptions(app, options_);
  }

  int run(detail::Ranks* ranks, const VideoOpener& opener) {
    const Stopwatch clock;
    const CollectionMatcher matcher(options_);
    if (ranks != nullptr && ranks->rank() > 0) {
      matchOnAnyRanks(matcher, ranks, {}, {}, {});
      return 0;
    }
    const bool isVideo = areVideos(inputs_);
    if (!isVideo && (frames_ > 0 || !folder_.empty()))
      throw std::runtime_error("--frames and --frames-folder are for videos");
    if (folder_.empty())
      folder_ = isVideo ? Path(database_).replace_filename("frames") : inputs_[0];
    checkPaths();
    if (isVideo) writeFrames(videosAt(inputs_, opener));
    announceBackendOf(options_);
    const CollectionSummary summary =
        matchOnAnyRanks(matcher, ranks, folder_, database_, showProgress());
    for (const std::string& warning : summary.warnings) warn(warning);
    printSummary(summary);
    if (!plot_.empty()) writePicture(plot_, drawMatchMatrix(summary));
    std::cout << printable(database_)
              << cv::format(" is complete after %.2f s\n", clock.milliseconds() / 1000);
    return 0;
  }

 private:
  void checkPaths() const {
    std::vector<Path> inputs = inputs_;
    inputs.emplace_back(options_.pairsFile);
    checkOutputs({database_, plot_}, inputs);
    requirePictureName(plot_);
    if (!plot_.empty() &&
        *std::filesystem::relative(std::filesystem::absolute(plot_), folder_).begin() != "..")
      throw std::runtime_error(plot_ + ": is among the photographs, and would be taken for one");
  }

  // The whole folder is matched, so another video's frames would get into the database.
  void requireOnlyFramesOf(const std::vector<VideoSource>& videos) const {
    std::error_code isMissing;
    for (const auto& entry : std::filesystem::directory_iterator(folder_, isMissing)) {
      const std::string name = entry.path().filename();
      const auto isItsVideo = [&](const VideoSource& video) {
        return name.substr(0, name.rfind('-')) == video.name;
      };
      if (name[0] == '.' || std::any_of(videos.begin(), videos.end(), isItsVideo)) continue;
      if (entry.is_directory() || (entry.is_regular_file() && cv::haveImageReader(entry.path())))
        throw std::runtime_error(entry.path().string() +
                                 ": is no frame of these videos, but would be matched with them; "
                                 "name its video too, or give another --frames-folder");
    }
  }

  void writeFrames(const std::vector<VideoSource>& videos) const {
    requireOnlyFramesOf(videos);
    int64_t read = 0;
    const size_t written =
        extractFrames(videos, folder_, frames_,
                      [&read, show = showProgress()](const ProgressReport& report) {
                        read = report.done;
                        return show(report);
                      })
            .size();
    if (written == 1)
      warn("the view hardly moves, so there is only one frame; --frames takes more");
    std::cout << "frames: " << written << " of " << read << ", in " << printable(folder_) << '\n';
  }

  std::vector<Path> inputs_;
  std::string folder_;
  int frames_ = 0;
  std::string database_;
  std::string plot_;
  CollectionOptions options_;
};

}  // namespace

int runColmap(int argc, char** argv, const VideoOpener& opener) {
  ColmapCommand command;
  return runOnAnyRanks(
      "annex_colmap",
      "Does the work of COLMAP's feature_extractor and matchers. An interrupted run goes on when "
      "started again. The options that choose pairs add up.",
      argc, argv, [&](CLI::App& app) { command.declare(app); },
      [&](detail::Ranks* ranks) { return command.run(ranks, opener); });
}

}  // namespace annex::apps
