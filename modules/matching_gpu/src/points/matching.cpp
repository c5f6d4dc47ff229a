#include <algorithm>
#include <cmath>
#include <numeric>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/tensor_probe.hpp>

#include "matching.hpp"
#include "points/ascent.hpp"

namespace annex {
namespace tensor {
namespace {

using detail::require;
using Technique = TensorMatcher::Technique;

constexpr int kMaxPoints = 512;  // whose 66 million triples take 1.1 GB while they are sorted
constexpr int64_t kMaxEntries = int64_t{1} << 28;

// Centred and scaled in doubles, so that large coordinates lose nothing as floats.
std::vector<Point> readPoints(cv::InputArray array, const char* name, Stream& stream) {
  const cv::Mat given = detail::onHost(array, stream).clone();  // continuous
  const int count = given.empty() ? 0 : given.checkVector(2);
  require(count >= 0, "TensorMatcher: the ", name, " points are ", given.rows, " x ", given.cols,
          " of ", given.channels(), " channels but must be N x 2, or N x 1 of two channels");
  require(count >= 3, "TensorMatcher: there are ", count, " ", name,
          " points but a triangle needs 3; match so few by their descriptors, with BFMatcher");
  require(count <= kMaxPoints, "TensorMatcher: there are ", count, " ", name,
          " points but matchPoints takes up to ", kMaxPoints,
          "; use a subset, or match() with keypoints and descriptors");
  std::vector<cv::Point2d> points;
  given.reshape(2, count).convertTo(points, CV_64F);

  cv::Point2d centre;
  for (int i = 0; i < count; ++i) {
    require(std::abs(points[i].x) < 1e100 && std::abs(points[i].y) < 1e100, "TensorMatcher: ", name,
            " point ", i, " is ", points[i], " but must be finite");
    centre += points[i] / count;
  }
  cv::Point2d furthest;
  for (cv::Point2d& point : points) {
    point -= centre;
    if (cv::norm(point) > cv::norm(furthest)) furthest = point;
  }
  const double radius = cv::norm(furthest);
  const auto isOffLine = [&](const cv::Point2d& point) {
    return std::abs(point.cross(furthest)) > 1e-5 * radius * radius;
  };
  require(std::any_of(points.begin(), points.end(), isOffLine), "TensorMatcher: the ", name,
          " points coincide or lie on one line, so their triangles have no shapes; match them by "
          "their order along it");

  // A power of two, so that points on a lattice stay on one.
  const double scale = std::exp2(-std::round(std::log2(radius)));
  std::vector<Point> scaled;
  scaled.reserve(count);
  for (const cv::Point2d& point : points)
    scaled.push_back({static_cast<float>(point.x * scale), static_cast<float>(point.y * scale)});
  return scaled;
}

cv::Mat readDescriptors(cv::InputArray array, size_t points, const char* name, Stream& stream) {
  cv::Mat rows = detail::onHost(array, stream).clone();  // continuous
  require(static_cast<size_t>(rows.rows) == points && rows.channels() == 1,
          "TensorMatcher: there are ", points, " ", name, " points but ", rows.rows,
          " descriptors of ", rows.channels(), " channels; give each point one row of one channel");
  rows.convertTo(rows, CV_32F);
  require(cv::checkRange(rows, true, nullptr, -1e12, 1e12), "TensorMatcher: the ", name,
          " descriptors must be finite and within 1e12");
  return rows;
}

PointProblem poseProblem(const TensorMatcher& settings, std::vector<Point> reference,
                         std::vector<Point> query) {
  const auto pairsPerPoint = [](size_t size) {
    return static_cast<int>((size - 1) * (size - 2) / 2);
  };
  const int triangles = std::min(settings.getTrianglesPerPoint(), pairsPerPoint(reference.size()));
  const int triples = static_cast<int>(query.size()) * pairsPerPoint(query.size()) *
                      (settings.getAllowMirror() ? 2 : 1);
  const int neighbours =
      std::min(triples, settings.getNeighbours() > 0 ? settings.getNeighbours()
                                                     : std::clamp(triples / 500, 256, 2000));

  const Technique technique = settings.getTechnique();
  if (technique <= Technique::ReferenceBinned) {
    const int perTriangle = technique == Technique::Replicated
                                ? 3 * neighbours
                                : std::max(neighbours, static_cast<int>(query.size()));
    const int64_t entries = static_cast<int64_t>(reference.size()) * triangles * perTriangle;
    require(entries <= kMaxEntries, "TensorMatcher: this technique may need ", entries,
            " entries for ", reference.size(), " and ", query.size(), " points but the limit is ",
            kMaxEntries, "; use EqualClusters or BothBinned");
  }
  return {std::move(reference),
          std::move(query),
          static_cast<Storage>(technique),
          settings.getSolver() == TensorMatcher::Solver::Power,
          settings.getAllowMirror(),
          static_cast<uint32_t>(settings.getSeed()),
          triangles,
          triples,
          neighbours,
          {}};
}

}  // namespace

std::vector<cv::DMatch> matchPoints(const TensorMatcher& settings, cv::InputArray queryPoints,
                                    cv::InputArray trainPoints, cv::InputArray queryDescriptors,
                                    cv::InputArray trainDescriptors, Stream& stream) {
  const std::vector<Point> query = readPoints(queryPoints, "query", stream);
  const std::vector<Point> train = readPoints(trainPoints, "train", stream);
  const bool swapped = query.size() > train.size();
  PointProblem problem =
      swapped ? poseProblem(settings, train, query) : poseProblem(settings, query, train);
  const bool isThorough = settings.getSolver() == TensorMatcher::Solver::Thorough;
  if (!queryDescriptors.empty() || !trainDescriptors.empty()) {
    require(!isThorough,
            "TensorMatcher: the thorough solver goes by shape alone, and takes no descriptors");
    const cv::Mat first = readDescriptors(queryDescriptors, query.size(), "query", stream);
    const cv::Mat second = readDescriptors(trainDescriptors, train.size(), "train", stream);
    require(first.cols == second.cols, "TensorMatcher: the query descriptors have ", first.cols,
            " columns but the train descriptors ", second.cols);
    for (const cv::Mat& rows : {swapped ? second : first, swapped ? first : second}) {
      problem.descriptors.insert(problem.descriptors.end(), rows.ptr<float>(),
                                 rows.ptr<float>() + rows.total());
    }
  }

  Context& context = detail::contextOf(stream);
  PointResult result = engineOf(context).matchPoints(context, problem);
  if (isThorough) result = ascend(problem, result.partners);
  std::vector<cv::DMatch> matches;
  for (int i = 0; i < static_cast<int>(result.partners.size()); ++i) {
    if (result.supports[i] < settings.getMinSupport()) continue;
    const int partner = result.partners[i];
    matches.emplace_back(swapped ? partner : i, swapped ? i : partner, 0, 1 - result.supports[i]);
  }
  std::sort(matches.begin(), matches.end(),
            [](const auto& a, const auto& b) { return a.queryIdx < b.queryIdx; });
  return matches;
}

}  // namespace tensor

detail::TensorProbe detail::probeTensor(const TensorMatcher& matcher, cv::InputArray reference,
                                        cv::InputArray query, const cv::Mat_<float>& x,
                                        bool scatter, Stream& stream) {
  tensor::PointProblem problem =
      tensor::poseProblem(matcher, tensor::readPoints(reference, "reference", stream),
                          tensor::readPoints(query, "query", stream));
  if (scatter) problem.storage = tensor::Storage::Scatter;
  Context& context = contextOf(stream);
  cv::Mat_<float> padded;
  cv::copyMakeBorder(x, padded, 0, 1, 0, 1, cv::BORDER_CONSTANT | cv::BORDER_ISOLATED);
  const Array<float> in(context, std::vector<float>(padded.begin(), padded.end()));
  const Array<float> out(context, x.total());

  tensor::Tensor built = tensor::engineOf(context).buildTensor(context, problem);
  if (built.capped) built = built.capped(in.data());
  const auto contract = [=] { built.contract(in.data(), out.data()); };
  contract();
  const std::vector<uint32_t> loads = built.loads();
  const double mean =
      std::accumulate(loads.begin(), loads.end(), 0.0) / static_cast<double>(loads.size());
  return {cv::Mat(out.download(), true).reshape(1, x.rows), built.bytes,
          *std::max_element(loads.begin(), loads.end()) / mean, contract};
}

}  // namespace annex
