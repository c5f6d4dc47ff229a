// Poses from points of which half are right, and triangulation.
#include <opencv2/core/affine.hpp>

#include <annex/geometry_gpu.hpp>

#include "support/pose_problem.hpp"
#include "support/timing.hpp"

namespace annex::perf {
namespace {

using test::PoseProblem;

template <typename Solve>
void timeOnePose(benchmark::State& state, int count, Solve solve) {
  const PoseProblem p(count, count / 2, false, 1);
  cv::Vec3d r;
  cv::Vec3d t;
  measureByClock(state, [&] { solve(p, r, t); });
  check(p.isNear(r, t), "the pose is wrong");
}

bool solveOurs(const PoseProblem& p, cv::Vec3d& r, cv::Vec3d& t) {
  return annex::solvePnPRansac(p.points, p.pixels, p.camera, cv::noArray(), r, t);
}
bool solveTheirs(const PoseProblem& p, cv::Vec3d& r, cv::Vec3d& t) {
  return cv::solvePnPRansac(p.points, p.pixels, p.camera, cv::noArray(), r, t);
}

std::vector<PoseProblem> thousandImages() {
  std::vector<PoseProblem> all;
  for (int seed = 1; seed <= 1000; ++seed) all.emplace_back(1000, 500, false, seed);
  return all;
}

void timePoses(benchmark::State& state, Stream& stream) {
  const std::vector<PoseProblem> all = thousandImages();
  std::vector<int> starts{0};
  std::vector<cv::Point3f> points;
  std::vector<cv::Point2f> pixels;
  for (const PoseProblem& p : all) {
    points.insert(points.end(), p.points.begin(), p.points.end());
    pixels.insert(pixels.end(), p.pixels.begin(), p.pixels.end());
    starts.push_back(static_cast<int>(points.size()));
  }
  const GpuMat inputs[] = {GpuMat(starts, stream), GpuMat(points, stream), GpuMat(pixels, stream),
                           GpuMat(cv::Mat(all[0].camera).reshape(1, 1), stream)};
  GpuMat poses;
  GpuMat mask;
  measureOnStream(state, stream, [&] {
    estimatePosesAsync(inputs[0], inputs[1], inputs[2], inputs[3], poses, mask, {}, stream);
  });
  cv::Mat_<double> found;
  poses.download(found, stream);
  for (int i = 0; i < found.rows; ++i)
    check(all[i].isNear(cv::Vec3d(found[i]), cv::Vec3d(found[i] + 3)), "a pose is wrong");
}

struct PointPairs {
  PointPairs() {
    for (int view = 0; view < 2; ++view) {
      const cv::Affine3d pose(scene.turn, scene.shift + cv::Vec3d(view, 0, 0));
      projections[view] = scene.camera * pose.matrix.get_minor<3, 4>(0, 0);
      std::vector<cv::Point2d> seen = scene.pixels;
      if (view > 0)
        cv::projectPoints(scene.points, scene.turn, pose.translation(), scene.camera, cv::noArray(),
                          seen);
      cv::Mat(cv::Mat(seen).reshape(1, kCount).t()).convertTo(pixels[view], CV_32F);
    }
  }

  void verify(const cv::Mat_<float>& found) const {
    for (int i = 0; i < kCount; i += 997)
      check(std::abs(found(0, i) / found(3, i) - scene.points[i].x) < 0.2, "a point is wrong");
  }

  static constexpr int kCount = 1000000;
  PoseProblem scene{kCount, kCount, false, 1};
  cv::Matx34d projections[2];
  cv::Mat pixels[2];
};

void addAll() {
  for (const auto& row : {std::pair("pnp/one-host", 1000),
                          {"pnp/one-host-20", 20},
                          {"pnp/one-host-100000", 100000}}) {
    addOnBackends(row.first, [=](benchmark::State& state, Stream& /*stream*/) {
      timeOnePose(state, row.second, solveOurs);
    });
    add(std::string(row.first) + "/opencv",
        [=](benchmark::State& state) { timeOnePose(state, row.second, solveTheirs); });
  }
  addOnBackends("pnp/1000", timePoses);
  add("pnp/1000/opencv", [](benchmark::State& state) {
    const std::vector<PoseProblem> all = thousandImages();
    measureByClock(state, [&] {
      cv::parallel_for_({0, 1000}, [&](const cv::Range& range) {
        cv::Vec3d r;
        cv::Vec3d t;
        for (int i = range.start; i < range.end; ++i) solveTheirs(all[i], r, t);
      });
    });
  });
  addOnBackends("triangulate/1M", [](benchmark::State& state, Stream& stream) {
    const PointPairs pairs;
    const GpuMat first(pairs.pixels[0], stream);
    const GpuMat second(pairs.pixels[1], stream);
    GpuMat points;
    measureOnStream(state, stream, [&] {
      annex::triangulatePoints(pairs.projections[0], pairs.projections[1], first, second, points,
                               stream);
    });
    cv::Mat found;
    points.download(found, stream);
    pairs.verify(found);
  });
  add("triangulate/1M/opencv", [](benchmark::State& state) {
    const PointPairs pairs;
    cv::Mat found;
    measureByClock(state, [&] {
      cv::triangulatePoints(pairs.projections[0], pairs.projections[1], pairs.pixels[0],
                            pairs.pixels[1], found);
    });
    pairs.verify(found);
  });
}

}  // namespace
}  // namespace annex::perf

int main(int argc, char** argv) {
  annex::perf::addAll();
  return annex::perf::runBenchmarks(argc, argv);
}
