// Checks the arguments, moves them to the back end, and chooses the solver.
#include <numeric>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/linalg_gpu.hpp>

#include "levenberg_marquardt.hpp"
#include "unknowns.hpp"

#ifdef ANNEX_WITH_CUDA
#include <annex/detail/cuda/runtime.hpp>
#endif

namespace annex {
namespace bundle {
namespace {

using detail::require;
using Solver = BundleOptions::Solver;

constexpr const char* kOwner = "BundleAdjuster";

// The rows of an array that has `width` values in each, as columns or as channels.
int rowsOf(cv::InputArray array, int width, int depth, const char* name) {
  if (array.empty()) return 0;
  const bool isColumn =
      array.channels() == width &&
      array.total() == static_cast<size_t>(std::max(array.size().width, array.size().height));
  require(array.depth() == depth && (isColumn || array.size().width * array.channels() == width),
          kOwner, ": ", name, " is ", detail::sizeText(array.size()), " ",
          cv::typeToString(array.type()), " but must have rows of ", width, " values of ",
          cv::typeToString(depth));
  const size_t rows = array.total() * array.channels() / width;
  detail::requireRange(kOwner, name, static_cast<double>(rows), 0, 1 << 30);
  return static_cast<int>(rows);
}

template <typename T>
View<T> viewOfRows(const GpuMat& mat, int rows, int width) {
  return {reinterpret_cast<T*>(mat.data), mat.rows == rows ? mat.step : width * sizeof(T), rows,
          width};
}

// A list is uploaded as one long row, which needs no pitch.
GpuMat onBackend(cv::InputArray array, Stream& stream, const char* name) {
  if (detail::onDevice(array) || !array.isContinuous() ||
      array.total() * CV_ELEM_SIZE(array.type()) > INT_MAX)
    return detail::acquireInput(array, stream, name);
  return detail::acquireInput(array.getMat().reshape(1, 1), stream, name);
}

std::vector<int> camerasOfImages(cv::InputArray given, size_t cameras, int images, Stream& stream) {
  std::vector<int> list(images);
  if (given.empty()) {
    require(cameras == 1 || cameras == list.size(), kOwner, ": there are ", cameras,
            " cameras for ", images, " poses, so imageCameras must say which is whose");
    if (cameras > 1) std::iota(list.begin(), list.end(), 0);
    return list;
  }
  require(given.type() == CV_32S && given.total() == list.size(), kOwner,
          ": imageCameras must have a CV_32S for each of the ", images, " poses");
  const cv::Mat_<int> values = detail::onHost(given, stream);
  list.assign(values.begin(), values.end());
  for (int image = 0; image < images; ++image)
    require(static_cast<size_t>(list[image]) < cameras, kOwner, ": image ", image, " has camera ",
            list[image], " but there are ", cameras);
  return list;
}

std::vector<ImageState> statesOf(const std::vector<Camera>& cameras,
                                 const std::vector<int>& cameraOf, const cv::Mat_<double>& poses) {
  for (size_t i = 0; i < cameras.size(); ++i) {
    require(cameras[i].isValid(), kOwner, ": camera ", i, " has ", cameras[i].parameters.size(),
            " parameters, which do not fit its model");
    require(cv::checkRange(cameras[i].parameters), kOwner, ": camera ", i,
            " has a parameter that is not finite");
  }
  std::vector<ImageState> states(poses.rows);
  for (int i = 0; i < poses.rows; ++i) {
    const double* pose = poses[i];
    require(std::all_of(pose, pose + 6, [](double value) { return std::isfinite(value); }), kOwner,
            ": the pose of image ", i, " is not finite");
    const auto turn = Quaternion<double>::ofVector({pose[0], pose[1], pose[2]});
    const Camera& camera = cameras[cameraOf[i]];
    states[i] = {turn, turn.matrix(),
                 turn.matrix().transposed() * Vec3<double>{-pose[3], -pose[4], -pose[5]},
                 Lens<double>::of(camera.model, camera.parameters.data())};
  }
  return states;
}

std::vector<Prior> priorsOf(const std::vector<cv::Vec6d>& given) {
  std::vector<Prior> priors;
  priors.reserve(given.size());
  for (const cv::Vec6d& row : given) {
    const auto weight = [&](int axis) {
      return std::isfinite(row[axis]) && row[3 + axis] > 0 ? 1 / (row[3 + axis] * row[3 + axis])
                                                           : 0;
    };
    const auto place = [&](int axis) { return weight(axis) > 0 ? row[axis] : 0; };
    priors.push_back({{place(0), place(1), place(2)}, {weight(0), weight(1), weight(2)}});
  }
  return priors;
}

[[noreturn]] void nameBadObservation(const cv::Mat& observations, const cv::Mat& pixels,
                                     const cv::Mat& points, int images) {
  const auto rowsIn = [](const cv::Mat& mat, int width) {
    return mat.clone().reshape(width, static_cast<int>(mat.total() * mat.channels() / width));
  };
  const cv::Mat_<cv::Vec2i> indices = rowsIn(observations, 2);
  const cv::Mat_<cv::Vec2f> places = rowsIn(pixels, 2);
  const cv::Mat_<cv::Vec3d> positions = points.empty() ? cv::Mat() : rowsIn(points, 3);
  for (int i = 0; i < indices.rows; ++i) {
    const int image = indices(i)[0];
    const int point = indices(i)[1];
    require(image >= 0 && image < images, kOwner, ": observation ", i, " is of image ", image,
            " but there are ", images);
    require(point >= 0 && point < positions.rows, kOwner, ": observation ", i, " is of point ",
            point, " but there are ", positions.rows);
    require(std::isfinite(std::abs(places(i)[0]) + std::abs(places(i)[1])), kOwner,
            ": the pixel of observation ", i, " is not finite");
    require(std::isfinite(cv::norm(positions(point), cv::NORM_L1)), kOwner, ": observation ", i,
            " is of point ", point, ", which is not finite");
  }
  detail::reject(kOwner, ": the observations changed during the call");
}

void chooseSolver(Engine& engine, const Input& input, Solver asked, Stream& stream) {
  constexpr int kLargestOrder = 1 << 15;
  constexpr double kMostPairs = 1 << 30;
  const int order = input.unknowns.count;
  if (asked == Solver::ConjugateGradients || order == 0) return;
  // The work of joining shared unknowns, and the table of blocks, also grow with the images.
  const double localOrder =
      1.0 * input.unknowns.localSize * static_cast<double>(input.images.size());
  const double joining = localOrder * (order - input.unknowns.firstShared);
  double iterationsToSwitch = 0;
  if (asked == Solver::Auto) {
    const bool onGpu = stream.backend() == Backend::CUDA;
    const int most = onGpu ? 6500 : 3000;
    if (order > most || localOrder > 3 * most || joining > 1e6) return;
    // With longer tracks than that, S costs more than many iterations do.
    if (engine.countPairs() > std::clamp(40.0 * input.observations.rows, 4e6, 1e8)) return;
    // In the upper part of the range a factorisation costs as much as dozens of iterations, and
    // well-connected images need fewer.
    if (order > most / 3) iterationsToSwitch = 24;
  } else {
    require(order <= kLargestOrder && input.images.size() <= kLargestOrder &&
                joining <= kMostPairs && engine.countPairs() <= kMostPairs,
            kOwner, ": the problem is too large for Solver::Cholesky, which takes ", kLargestOrder,
            " unknowns and 2^30 pairs of observations");
  }
  engine.useDenseSolver(
      [&stream](double* matrix, int pitch, double* vector, int size, int* status) {
        GpuMat factor(size, size, CV_64F, matrix, pitch * sizeof(double));
        GpuMat solution(size, 1, CV_64F, vector);
        GpuMat failure(1, 1, CV_32S, status);
        cholesky(factor, factor, failure, {}, stream);
        choleskySolve(factor, solution, solution, stream);
      },
      iterationsToSwitch);
}

void storeImages(const std::vector<ImageState>& states, const std::vector<int>& cameraOf,
                 const BundleOptions& options, std::vector<Camera>& cameras,
                 cv::Mat_<double>& poses) {
  for (int i = 0; i < poses.rows; ++i) {
    const ImageState& state = states[i];
    state.lens.store(cameras[cameraOf[i]].parameters.data());
    const int held = flagsOf(options.heldImages, i);
    const Vec3<double> turn = state.turn.vector();
    const Vec3<double> shift = state.rotation * state.centre * -1.0;
    if ((held & BundleOptions::HoldRotation) == 0) std::copy_n(&turn.x, 3, poses[i]);
    if (held != BundleOptions::HoldPose) std::copy_n(&shift.x, 3, poses[i] + 3);
  }
}

void requireLists(const BundleOptions& options, int images, size_t cameras, int points) {
  const auto requireList = [](size_t size, size_t each, size_t most, const char* name) {
    require(size <= most || size == each, kOwner, ": ", name, " has ", size,
            " entries but must have ", each);
  };
  requireList(options.heldImages.size(), images, 1, "heldImages");
  requireList(options.heldCameras.size(), cameras, 1, "heldCameras");
  requireList(options.heldPoints.size(), points, 1, "heldPoints");
  requireList(options.positionPriors.size(), images, 0, "positionPriors");
}

// Into the caller's array, whatever its shape.
void writeBack(const cv::Mat& values, cv::OutputArray array, Stream& stream) {
  const cv::Mat shaped = values.reshape(array.channels(), array.size().height);
  if (detail::onDevice(array))
    return detail::deliver(shaped, array, stream, "BundleAdjuster: poses");
  shaped.copyTo(array.getMat());
}

}  // namespace
}  // namespace bundle

BundleAdjuster::BundleAdjuster(BundleOptions options) : options_(std::move(options)) {
  using bundle::kOwner;
  detail::requireRange(kOwner, "loss", static_cast<int>(options_.loss), 0, 2);
  detail::requireRange(kOwner, "solver", static_cast<int>(options_.solver), 0, 2);
  detail::requireRange(kOwner, "lossScale", options_.lossScale, 1e-12, 1e12);
  detail::requireRange(kOwner, "maxIterations", options_.maxIterations, 0, 1000000);
  detail::requireRange(kOwner, "tolerance", options_.tolerance, 0, 1);
  for (const int flags : options_.heldImages)
    detail::requireRange(kOwner, "an entry of heldImages", flags, 0, BundleOptions::HoldPose);
  for (const int flags : options_.heldCameras)
    detail::requireRange(kOwner, "an entry of heldCameras", flags, 0, BundleOptions::HoldCamera);
}

BundleSummary BundleAdjuster::adjust(std::vector<Camera>& cameras, cv::InputArray imageCameras,
                                     cv::OutputArray poses, cv::OutputArray points,
                                     cv::InputArray observations, cv::InputArray pixels,
                                     cv::OutputArray errors, Stream& stream) const {
  using namespace bundle;
  cv::Mat narrowed;
  if (!pixels.empty() && !detail::onDevice(pixels) && pixels.depth() == CV_64F)
    pixels.getMat().convertTo(narrowed, CV_32F);
  const cv::_InputArray places = narrowed.empty() ? pixels : cv::_InputArray(narrowed);
  const int images = rowsOf(poses, 6, CV_64F, "poses");
  const int pointCount = rowsOf(points, 3, CV_64F, "points");
  const int count = rowsOf(observations, 2, CV_32S, "observations");
  detail::requireRange(kOwner, "the number of images", images, 0, 1000000);
  require(rowsOf(places, 2, CV_32F, "pixels") == count, kOwner,
          ": pixels must have a row for each of the ", count, " observations");
  requireLists(options_, images, cameras.size(), pointCount);
  BundleSummary summary;
  if (count == 0) {
    summary.costs = {0};
    detail::deliver({}, errors, stream, "BundleAdjuster: errors");
    return summary;
  }

  const std::vector<int> cameraOf = camerasOfImages(imageCameras, cameras.size(), images, stream);
  cv::Mat_<double> poseRows =
      images > 0 ? detail::onHost(poses, stream).clone().reshape(1, images) : cv::Mat();
  const GpuMat givenPoints =
      pointCount > 0 ? onBackend(points, stream, "BundleAdjuster: points") : GpuMat();
  const GpuMat givenIndices = onBackend(observations, stream, "BundleAdjuster: observations");
  const GpuMat givenPixels = onBackend(places, stream, "BundleAdjuster: pixels");
  Input input{statesOf(cameras, cameraOf, poseRows),
              priorsOf(options_.positionPriors),
              options_.heldPoints,
              numberUnknowns(cameras, cameraOf, options_),
              viewOfRows<const double>(givenPoints, pointCount, 3),
              viewOfRows<const int>(givenIndices, count, 2),
              viewOfRows<const float>(givenPixels, count, 2),
              static_cast<LossKind>(options_.loss),
              options_.lossScale * options_.lossScale};
  if (input.heldPoints.size() == 1) input.heldPoints.assign(pointCount, options_.heldPoints[0]);

  detail::Context& context = detail::contextOf(stream);
#ifdef ANNEX_WITH_CUDA
  std::optional<detail::DeviceScope> scope;
  if (context.isCuda()) scope.emplace(stream.device());
  const std::unique_ptr<Engine> engine =
      context.isCuda() ? makeCudaEngine(context, input) : makeCpuEngine(context, input);
#else
  const std::unique_ptr<Engine> engine = makeCpuEngine(context, input);
#endif
  if (!engine)
    nameBadObservation(detail::onHost(observations, stream), detail::onHost(places, stream),
                       detail::onHost(points, stream), images);
  chooseSolver(*engine, input, options_.solver, stream);
  iterate(*engine, options_, progress_, summary);
  summary.solver = engine->hasUsedDenseSolver() ? Solver::Cholesky : Solver::ConjugateGradients;

  std::optional<detail::Output> errorRows;
  if (errors.needed())
    errorRows.emplace(errors, cv::Size(1, count), CV_32F, stream, "BundleAdjuster: errors");
  // A host array was either shared or copied, and in both cases that memory can take the result.
  GpuMat result = detail::onDevice(points) ? detail::Output(points, points.size(), points.type(),
                                                            stream, "BundleAdjuster: points")
                                                 .mat()
                                           : givenPoints;
  engine->writeResults(viewOfRows<double>(result, pointCount, 3),
                       errorRows ? detail::viewOf<float>(errorRows->mat()) : View<float>());
  if (summary.costs.back() < summary.costs.front()) {
    storeImages(engine->images(), cameraOf, options_, cameras, poseRows);
    writeBack(poseRows, poses, stream);
    cv::Mat host = detail::onDevice(points)
                       ? cv::Mat()
                       : points.getMat().reshape(result.channels(), result.rows);
    if (!host.empty() && host.data != result.data) detail::downloadInto(result, host, stream);
  }
  if (errorRows) errorRows->finish();
  stream.waitForCompletion();
  return summary;
}

}  // namespace annex
