// An image's signature has, for each word of the vocabulary, the sum of the differences between
// that word and the descriptors nearest to it (Jegou and others, 2010). Each sum is scaled to
// length 1, so that a repeated pattern counts no more than any other (Arandjelovic and Zisserman,
// 2013). Words and signatures are bytes, which the matcher compares exactly.
#include "pairs/retrieval.hpp"

#include <algorithm>

#include <annex/detail/sequencer.hpp>
#include <annex/features2d_gpu.hpp>

#include "workers/worker.hpp"

namespace annex::collection {
namespace {

constexpr int kWords = 64;
constexpr int kSampledImages = 256;
constexpr int kSampledRows = 32768;
constexpr int kRounds = 10;
constexpr int kThreads = 4;
constexpr int kBlockImages = 8192;  // whose signatures are on the device at once

// A row of cv::DMatch per query.
cv::Mat nearestOf(cv::InputArray queries, cv::InputArray train, int count, Stream& stream) {
  cv::Mat table;
  BFMatcher::create(cv::NORM_L2SQR)
      ->knnMatchAsync(queries, train, table, count, cv::noArray(), stream);
  return table;
}

// The descriptors, added up by their nearest word.
struct Clusters {
  Clusters(const cv::Mat& descriptors, const cv::Mat& words, Stream& stream)
      : sums(words.size(), 0), counts(words.rows) {
    if (descriptors.empty()) return;
    const cv::Mat nearest = nearestOf(descriptors, words, 1, stream);
    for (int row = 0; row < descriptors.rows; ++row) {
      const int word = nearest.ptr<cv::DMatch>(row)->trainIdx;
      const uchar* values = descriptors.ptr(row);
      std::transform(values, values + kDescriptorColumns, sums[word], sums[word], std::plus<>());
      ++counts[word];
    }
  }

  cv::Mat_<int> sums;
  std::vector<int> counts;
};

// Rows that are evenly spread. Features are sorted by x, so these are spread over the image.
cv::Mat someRowsOf(const cv::Mat& rows, int most) {
  cv::Mat some(std::min(most, rows.rows), rows.cols, rows.type());
  for (int i = 0; i < some.rows; ++i)
    rows.row(static_cast<int>(int64_t{rows.rows} * i / some.rows)).copyTo(some.row(i));
  return some;
}

// By k-means. Empty if the sampled images have no features.
cv::Mat learnWords(const Retrieval& job, Stream& stream) {
  const int images = std::min(job.images, kSampledImages);
  cv::Mat sample;
  for (int i = 0; i < images; ++i) {
    const auto image = static_cast<int>(int64_t{job.images} * i / images);
    sample.push_back(someRowsOf(job.descriptorsOf(image), kSampledRows / images));
  }
  cv::Mat words = someRowsOf(sample, kWords);
  for (int round = 0; round < kRounds; ++round) {
    const Clusters clusters(sample, words, stream);
    for (int word = 0; word < words.rows; ++word) {
      if (clusters.counts[word] > 0)
        clusters.sums.row(word).convertTo(words.row(word), CV_8U, 1.0 / clusters.counts[word]);
    }
  }
  return words;
}

cv::Mat signatureOf(const cv::Mat& descriptors, const cv::Mat& words, Stream& stream) {
  // A word's values then have a spread of 32, so few are clipped.
  const double length = 32 * std::sqrt(kDescriptorColumns);
  const Clusters clusters(descriptors, words, stream);
  const auto unused = std::count(clusters.counts.begin(), clusters.counts.end(), 0);
  // Without this an image with few features, having a short signature, would be near to all.
  const double boost =
      std::sqrt(words.rows / std::max(1.0, static_cast<double>(words.rows - unused)));
  cv::Mat signature(words.size(), CV_8U);
  cv::Mat differences;
  for (int word = 0; word < words.rows; ++word) {
    words.row(word).convertTo(differences, CV_64F, -clusters.counts[word]);
    cv::add(differences, clusters.sums.row(word), differences, cv::noArray(), CV_64F);
    const double norm = cv::norm(differences);
    differences.convertTo(signature.row(word), CV_8U, norm > 0 ? boost * length / norm : 0, 128);
  }
  // An image without features gets the signature that is farthest from all.
  if (descriptors.empty()) signature = 0;
  return signature.reshape(1, 1);
}

// Each list stays sorted, with at most `most` entries.
void mergeNearest(const cv::Mat& table, int firstImage, size_t most,
                  std::vector<std::vector<cv::DMatch>>& lists) {
  for (int row = 0; row < table.rows; ++row) {
    std::vector<cv::DMatch>& list = lists[row];
    for (int i = 0; i < table.cols; ++i)
      list.emplace_back(table.ptr<cv::DMatch>(row)[i]).trainIdx += firstImage;
    std::inplace_merge(list.begin(), list.end() - table.cols, list.end());
    list.resize(std::min(list.size(), most));
  }
}

}  // namespace

bool addSimilarPairs(const Retrieval& job, const std::vector<int>& queries, int neighbours,
                     Pairs& pairs) {
  std::vector<Stream> streams;
  streams.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) streams.push_back(streamOn(job.device));
  const cv::Mat words = learnWords(job, streams[0]);
  if (words.empty()) return true;
  cv::Mat signatures(job.images, static_cast<int>(words.total()), CV_8U);
  const bool finished = detail::mapInOrder(
      job.images, kThreads,
      [&](int thread, size_t image) {
        return signatureOf(job.descriptorsOf(static_cast<int>(image)), words, streams[thread]);
      },
      [&](size_t image, const cv::Mat& signature) {
        signature.copyTo(signatures.row(static_cast<int>(image)));
        return job.progress(static_cast<int>(image) + 1);
      });
  if (!finished) return false;

  const int wanted = std::min(neighbours, job.images - 1) + 1;  // an image finds itself too
  for (size_t first = 0; first < queries.size(); first += kBlockImages) {
    std::vector<std::vector<cv::DMatch>> lists(
        std::min<size_t>(kBlockImages, queries.size() - first));
    cv::Mat gathered;
    for (size_t i = 0; i < lists.size(); ++i)
      gathered.push_back(signatures.row(queries[first + i]));
    const GpuMat block(gathered, streams[0]);
    for (int image = 0; image < job.images; image += kBlockImages) {
      const cv::Mat train = signatures.rowRange(image, std::min(image + kBlockImages, job.images));
      mergeNearest(nearestOf(block, train, std::min(wanted, train.rows), streams[0]), image, wanted,
                   lists);
      if (!job.progress(job.images)) return false;
    }
    for (size_t i = 0; i < lists.size(); ++i) {
      const int query = queries[first + i];
      int taken = 0;
      for (const cv::DMatch& match : lists[i]) {
        if (match.trainIdx != query && taken++ < neighbours)
          pairs.push_back(pairOf(query, match.trainIdx));
      }
    }
  }
  return true;
}

}  // namespace annex::collection
