#include "support/jobs.hpp"

#include <stdexcept>

#include <annex/geometry_gpu.hpp>
#include <annex/linalg_gpu.hpp>
#include <annex/matching_gpu.hpp>
#include <annex/search_gpu.hpp>

#include "support/hmm_models.hpp"
#include "support/optimizers.hpp"
#include "support/scene.hpp"
#include "support/two_views.hpp"

namespace annex::test {
namespace {

void verify(bool condition, const char* failure) {
  if (!condition) throw std::logic_error(failure);
}

std::string bytesOf(const cv::Mat& mat) {
  const cv::Mat dense = mat.clone();
  return {dense.datastart, dense.dataend};
}

template <typename T>
std::string bytesOf(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

cv::Mat randomMat(int rows, int cols, int type, double low, double high) {
  cv::Mat mat(rows, cols, type);
  cv::RNG(rows).fill(mat, cv::RNG::UNIFORM, low, high);
  return mat;
}

// Copies of `block`, one below the other.
GpuMat stacked(const cv::Mat& block, int rows, Stream& stream) {
  GpuMat all(rows, block.cols, block.type(), stream);
  all.rowRange(0, std::min(rows, block.rows))
      .upload(block.rowRange(0, std::min(rows, block.rows)), stream);
  for (int done = block.rows; done < rows; done *= 2) {
    GpuMat next = all.rowRange(done, std::min(2 * done, rows));
    all.rowRange(0, next.rows).copyTo(next, stream);
  }
  return all;
}

void verifyIdentity(const std::vector<cv::DMatch>& matches, int count) {
  const auto same = [](const cv::DMatch& match) { return match.queryIdx == match.trainIdx; };
  verify(std::count_if(matches.begin(), matches.end(), same) >= count - count / 20,
         "a set does not match itself");
}

// Pairs of 100 matches, of which 70 are right.
JobCall twoViews(int pairs, Stream& stream) {
  constexpr int kMatches = 100;
  const TwoViews views = makeTwoViews({kMatches, 0.3, 0.3}, 1);
  const std::vector<GpuMat> points{GpuMat(views.first, stream), GpuMat(views.second, stream)};
  cv::Mat_<cv::Vec2i> matches(kMatches, 1);
  for (int i = 0; i < kMatches; ++i) matches(i) = {i, i};
  cv::Mat_<cv::Vec4i> rows(pairs, 1);
  for (int i = 0; i < pairs; ++i) rows(i) = {0, 1, i * kMatches, kMatches};
  const GpuMat allMatches = stacked(matches, pairs * kMatches, stream);
  const GpuMat allPairs(rows, stream);
  const cv::Mat cameras(std::vector(2, views.camera), true);
  return [=](Stream& queue) {
    cv::Mat geometries;
    estimateTwoViewsAsync(points, allPairs, allMatches, cameras, geometries, cv::noArray(), {},
                          queue);
    const cv::Mat last = geometries.row(pairs - 1);
    verify(convertTwoViews(last)[0].inliers >= 65, "the geometry was not found");
    return bytesOf(last);
  };
}

JobCall sift(int kilopixels, Stream& stream) {
  static const cv::Mat kTile = makeScene({480, 270}, 1);
  const int height = cvRound(std::sqrt(kilopixels * 1000.0 * 9 / 16));
  const cv::Rect size(0, 0, height * 16 / 9, height);
  const GpuMat image(cv::repeat(kTile, height / 270 + 1, height / 270 + 1)(size), stream);
  return [=](Stream& queue) {
    std::vector<cv::KeyPoint> keypoints;
    GpuMat descriptors;
    SIFT::create()->detectAndCompute(image, cv::noArray(), keypoints, descriptors, false, queue);
    verify(static_cast<int>(keypoints.size()) > kilopixels / 2, "there are too few keypoints");
    cv::Mat last;
    descriptors.row(descriptors.rows - 1).download(last, queue);
    return bytesOf(keypoints) + bytesOf(last);
  };
}

JobCall matcher(int count, Stream& stream) {
  const GpuMat descriptors(randomMat(count, 128, CV_8U, 0, 256), stream);
  return [=](Stream& queue) {
    std::vector<cv::DMatch> matches;
    BFMatcher::create()->ratioMatch(descriptors, descriptors, matches, 0.8F, cv::noArray(), queue);
    verifyIdentity(matches, count);
    return bytesOf(matches);
  };
}

JobCall tensor(int count, Stream& stream) {
  const GpuMat descriptors(randomMat(count, 128, CV_8U, 0, 256), stream);
  const cv::Mat_<cv::Point2f> places = randomMat(count, 1, CV_32FC2, 0, 20 * std::sqrt(count));
  std::vector<cv::KeyPoint> keypoints;
  for (const cv::Point2f& place : places) keypoints.emplace_back(place, 4, 0);
  return [=](Stream& queue) {
    std::vector<cv::DMatch> matches;
    TensorMatcher::create()->match(keypoints, descriptors, keypoints, descriptors, matches, queue);
    verifyIdentity(matches, count);
    return bytesOf(matches);
  };
}

JobCall hmm(int sequences, Stream& stream) {
  constexpr int kLength = 500;
  static const cv::Ptr<HMM> kModel = randomHmm({HMM::Emission::Diagonal, 32, 39, 8}, 1);
  static const cv::Mat kSequence = observationsFrom(*kModel, {kLength}, 1);
  const GpuMat frames = stacked(kSequence, sequences * kLength, stream);
  return [=](Stream& queue) {
    const HMM::Statistics counts =
        kModel->expect(frames, std::vector<int>(sequences, kLength), queue);
    verify(std::abs(cv::sum(counts.weights)[0] / frames.rows - 1) < 1e-3, "frames are not counted");
    return bytesOf(counts.transitions) + bytesOf(counts.sums);
  };
}

JobCall factoring(int order, int count, Stream& stream) {
  // With 2 on the diagonal and 1 elsewhere, the determinant is the order plus 1.
  cv::Mat matrix(order, order, CV_32F, cv::Scalar(1));
  matrix.diag() = 2;
  const GpuMat matrices = stacked(matrix, order * count, stream);
  return [=](Stream& queue) {
    GpuMat factors;
    cv::Mat logs;
    cholesky(matrices, factors, cv::noArray(), {}, queue);
    choleskyLogDet(factors, logs, queue);
    verify(cv::norm(logs - std::log(order + 1), cv::NORM_INF) < 1e-6 * order, "a factor is wrong");
    return bytesOf(logs);
  };
}

JobCall search(int pages, Stream& stream) {
  constexpr int kPage = 1 << 16;
  static const cv::Mat kData = randomMat(16, kPage, CV_8U, 0, 256);
  static const cv::Ptr<SignatureSearcher> kSearcher = [] {
    const cv::Mat others = randomMat(9999, 16, CV_8U, 0, 256);
    std::vector<Signature> signatures{{std::string(kData.ptr<char>() + 99, 16)}};
    for (int i = 0; i < others.rows; ++i)
      signatures.push_back({std::string(others.ptr<char>(i), 16)});
    return SignatureSearcher::create(signatures);
  }();
  const GpuMat data = stacked(kData, pages, stream);
  return [=](Stream& queue) {
    cv::Mat matches;
    kSearcher->find(data, matches, queue);
    verify(matches.rows == (pages + 15) / 16, "the matches are miscounted");
    return bytesOf(matches);
  };
}

JobCall evolution(int population, Stream& /*stream*/) {
  return [=](Stream& queue) {
    const auto optimizer = optimizerFor("rand", Kind::Rastrigin, 256, 11 * population, CV_32F);
    optimizer->setPopulationSize(population);
    cv::Mat x;
    const double cost = optimizer->minimize(x, queue);
    verify(std::abs(optimizer->getFunction()->calc(x.ptr<double>()) / cost - 1) < 1e-4,
           "the cost is not that of the point");
    return bytesOf(x);
  };
}

}  // namespace

const std::vector<Job>& allJobs() {
  static const std::vector<Job> kJobs{
      {"sift", 10, 2074, 1, sift},
      {"bfmatch", 100, 16384, 1, matcher},
      {"tensor", 40, 4000, 1, tensor},
      {"twoview", 1, 10000, 1, twoViews},
      {"hmm", 1, 4096, 1, hmm},
      {"cholesky-batch", 20, 10000, 1,
       [](int count, Stream& stream) { return factoring(32, count, stream); }},
      {"cholesky", 150, 2000, 2,
       [](int order, Stream& stream) { return factoring(order, 1, stream); }},
      {"search", 4, 16384, 1, search},
      {"de", 20, 65536, 1, evolution}};
  return kJobs;
}

}  // namespace annex::test
