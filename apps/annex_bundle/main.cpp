// Adjusts a BAL file or a COLMAP model.
#include <iostream>

#include "annex_bundle/bal.hpp"
#include "common/program.hpp"

namespace annex::apps {
namespace {

struct Options {
  void declare(CLI::App& app) {
    using Loss = BundleOptions::Loss;
    using Solver = BundleOptions::Solver;
    app.add_option("input", input, "A BAL file, or a folder with a COLMAP model")->required();
    app.add_option("-o,--output", output, "The result, in the same form")->required();
    addChoice<Loss>(app, "--loss", job.loss,
                    {{"none", Loss::None}, {"huber", Loss::Huber}, {"cauchy", Loss::Cauchy}},
                    "A robust loss; none by default");
    app.add_option("--loss-scale", job.lossScale, "Where that sets in, in pixels")
        ->capture_default_str();
    app.add_option("--iterations", job.maxIterations, "At most")->capture_default_str();
    app.add_option("--tolerance", job.tolerance,
                   "End when a step gains less than this share of the cost")
        ->capture_default_str();
    addChoice<Solver>(app, "--solver", job.solver,
                      {{"auto", Solver::Auto},
                       {"cholesky", Solver::Cholesky},
                       {"cg", Solver::ConjugateGradients}},
                      "By default the size decides");
    int& held = job.heldCameras[0];
    app.add_flag_callback(
        "--hold-focal-length", [&held] { held |= BundleOptions::HoldFocalLength; },
        "Of every camera");
    app.add_flag_callback(
        "--hold-distortion", [&held] { held |= BundleOptions::HoldDistortion; }, "Of every camera");
    app.add_flag_callback(
        "--refine-principal-point", [&held] { held &= ~BundleOptions::HoldPrincipalPoint; },
        "Which is held by default");
    app.add_flag_callback(
        "--hold-poses", [this] { job.heldImages = {BundleOptions::HoldPose}; }, "Of every image");
  }

  Path input;
  Path output;
  BundleOptions job;
};

void print(const BundleSummary& summary, size_t images, size_t points, size_t observations,
           double milliseconds) {
  using Stop = BundleSummary::Stop;
  std::cout << images << " images, " << points << " points, " << observations << " observations\n";
  if (summary.ignored > 0)
    warn(std::to_string(summary.ignored) +
         " observations were left out, as their points are behind the camera");
  std::cout << cv::format("cost: %.8g before, %.8g after\n", summary.costs.front(),
                          summary.costs.back());
  std::cout << (summary.reason == Stop::Converged    ? "converged"
                : summary.reason == Stop::NoProgress ? "could not go further"
                                                     : "had not converged")
            << cv::format(" after %zu iterations by %s, in %.1f ms\n", summary.costs.size() - 1,
                          summary.solver == BundleOptions::Solver::Cholesky ? "Cholesky"
                                                                            : "conjugate gradients",
                          milliseconds);
}

void run(const Options& options) {
  BundleAdjuster adjuster(options.job);
  const auto timed = [&](size_t images, size_t points, size_t observations, const auto& adjust) {
    announceBackend();
    const Stopwatch clock;
    adjuster.setProgressCallback([&clock, show = showProgress()](const ProgressReport& report) {
      return clock.milliseconds() < 1000 || show(report);
    });
    const BundleSummary summary = adjust();
    adjuster.setProgressCallback({});
    print(summary, images, points, observations, clock.milliseconds());
  };
  if (std::filesystem::is_directory(options.input)) {
    ColmapModel model = ColmapModel::read(options.input);
    if (std::error_code isNew;
        model.hadRigs && std::filesystem::equivalent(options.input, options.output, isNew))
      throw std::runtime_error(
          "the model's rigs would be lost; name another folder for the result");
    if (model.hadRigs) warn("the model's rigs are not kept, so each image moves by itself");
    size_t observations = 0;
    for (const ColmapModel::Point& point : model.points) observations += point.track.size();
    if (observations == 0) throw std::runtime_error("the model has no points to adjust");
    timed(model.images.size(), model.points.size(), observations,
          [&] { return adjuster.adjust(model); });
    return model.write(options.output, ColmapModel::formatOf(options.input));
  }
  if (const Path name = options.input.stem();
      name == "cameras" || name == "images" || name == "points3D")
    throw std::runtime_error(options.input.string() +
                             ": is part of a COLMAP model; name its folder");
  checkOutputs({options.output}, {options.input});
  BalProblem bal = BalProblem::read(options.input);
  timed(bal.poses.size(), bal.points.size(), bal.pixels.size(), [&] {
    return adjuster.adjust(bal.cameras, cv::noArray(), bal.poses, bal.points, bal.observations,
                           bal.pixels);
  });
  bal.write(options.output);
}

}  // namespace
}  // namespace annex::apps

int main(int argc, char** argv) {
  using namespace annex::apps;
  Options options;
  return runProgram(
      "annex_bundle", "Bundle adjustment of a BAL file or a COLMAP model", argc, argv,
      [&](CLI::App& app) { options.declare(app); },
      [&] {
        run(options);
        return 0;
      });
}
