// The mapper alone, and the whole job from photographs to files.
#include <filesystem>

#include <annex/sfm_gpu.hpp>

#include "support/folders.hpp"
#include "support/survey.hpp"
#include "support/timing.hpp"

namespace annex::perf {
namespace {

void describe(benchmark::State& state, const Reconstruction& result, size_t leastPlaced) {
  size_t placed = 0;
  for (const ColmapModel& model : result.models) placed += model.images.size();
  check(placed >= leastPlaced, "too few photographs were placed");
  state.counters["placed"] = static_cast<double>(placed);
  for (const Reconstruction::Stage& stage : result.stages)
    state.counters[stage.name] = 1000 * stage.seconds;
}

Reconstruction timeMapper(benchmark::State& state, const std::string& database,
                          size_t leastPlaced) {
  const test::TemporaryFolder work;
  Reconstruction result;
  measureByClock(state, [&] {
    result = Mapper().run(database);
    result.write(work / "sparse");
  });
  describe(state, result, leastPlaced);
  return result;
}

void addJob(const std::string& name, const std::string& capture, size_t leastPlaced,
            const ReconstructorOptions& options) {
  addOnBackends("reconstruct/" + name, [=](benchmark::State& state, Stream& /*stream*/) {
    const test::TemporaryFolder work;
    ReconstructedScene scene;
    measure(state, [&] {
      std::filesystem::remove_all(work / "scene");
      return timeByClock([&] {
        scene = Reconstructor(options).run(test::dataFolder() / capture / "images", work / "scene");
      });
    });
    describe(state, scene, leastPlaced);
  });
}

void addAll() {
  addOnBackends("map/68", [](benchmark::State& state, Stream& /*stream*/) {
    const test::TemporaryFolder work;
    CollectionMatcher().run(test::dataFolder() / "scenes/images", work / "database.db");
    timeMapper(state, work / "database.db", 66);
  });
  for (const test::Survey& survey : {test::Survey{20, 15, 200}, test::Survey{60, 50, 200}}) {
    addOnBackends(cv::format("map/survey-%d", survey.columns * survey.rows),
                  [=](benchmark::State& state, Stream& /*stream*/) {
                    const test::TemporaryFolder work;
                    const std::vector<test::RoomPose> truth = survey.write(work / "database.db");
                    const test::PoseErrors errors(
                        timeMapper(state, work / "database.db", truth.size()).models[0],
                        [&](const std::string& name) { return truth[std::stoi(name)]; });
                    check(errors.degrees < 1 && errors.distance < 0.01,
                          cv::format("the poses are off by %g degrees, and by %g of their spread",
                                     errors.degrees, errors.distance));
                  });
  }
  ReconstructorOptions options;
  addJob("68-dataset", "scenes", 66, options);
  addJob("bonsai-dataset", "captures/bonsai", 292, options);
  options.writesImages = false;
  addJob("68", "scenes", 66, options);
  addJob("office-video", "captures/office-video", 150, options);
  addJob("bonsai", "captures/bonsai", 292, options);
}

}  // namespace
}  // namespace annex::perf

int main(int argc, char** argv) {
  annex::perf::addAll();
  return annex::perf::runBenchmarks(argc, argv);
}
