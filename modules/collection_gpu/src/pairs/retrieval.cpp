// An image's signature has, for each word of the vocabulary, the sum of the differences between
// that word and the descriptors nearest to it (Jegou and others, 2010). Each sum is scaled to
// length 1, so that a repeated pattern counts no more than any other (Arandjelovic and Zisserman,
// 2013). Words and signatures are bytes, which the matcher compares exactly.
#include "pairs/retrieval.hpp"

#include <algorithm>

#include <annex/detail/parallel_for.hpp>
#include <annex/detail/sequencer.hpp>
#include <annex/features2d_gpu.hpp>

#include "workers/worker.hpp"

namespace annex::collection {
namespace {

constexpr int kWords = 64;
constexpr int kSampledImages = 256;
constexpr int kSampledRows = 32768;
constexpr int kRounds = 10;
constexpr int kThreads = 8;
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
    std::copy_n(rows.ptr(static_cast<int>(int64_t{rows.rows} * i / some.rows)), rows.cols,
                some.ptr(i));
  return some;
}

// By k-means. Empty if the sampled images have no features.
cv::Mat learnWords(const Retrieval& job, Stream& stream) {
  const int images = std::min(job.images, kSampledImages);
  std::vector<cv::Mat> parts(images);
  detail::parallelFor(images, [&](int i) {
    const auto image = static_cast<int>(int64_t{job.images} * i / images);
    parts[i] = someRowsOf(job.descriptorsOf(image), kSampledRows / images);
  });
  cv::Mat sample;
  for (const cv::Mat& part : parts) sample.push_back(part);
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

cv::Mat blockOf(const cv::Mat& signatures, const std::vector<int>& images, size_t first) {
  cv::Mat block(static_cast<int>(std::min<size_t>(kBlockImages, images.size() - first)),
                signatures.cols, CV_8U);
  for (int i = 0; i < block.rows; ++i) signatures.row(images[first + i]).copyTo(block.row(i));
  return block;
}

}  // namespace

std::optional<cv::Mat> signaturesOf(const Retrieval& job) {
  std::vector<Stream> streams;
  streams.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) streams.push_back(streamOn(job.device));
  if (!job.progress(0)) return std::nullopt;
  const cv::Mat words = learnWords(job, streams[0]);
  if (words.empty()) return cv::Mat::zeros(job.images, 1, CV_8U);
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
  return finished ? std::optional(signatures) : std::nullopt;
}

std::vector<std::vector<int>> mostAlike(const cv::Mat& signatures, const std::vector<int>& queries,
                                        const std::vector<int>& candidates, int count, int device) {
  Stream stream = streamOn(device);
  const int wanted = std::min(count, signatures.rows - 1) + 1;  // an image finds itself too
  std::vector<std::vector<int>> found;
  for (size_t first = 0; first < queries.size(); first += kBlockImages) {
    const GpuMat block(blockOf(signatures, queries, first), stream);
    std::vector<std::vector<cv::DMatch>> lists(block.rows);
    for (size_t start = 0; start < candidates.size(); start += kBlockImages) {
      const cv::Mat train = blockOf(signatures, candidates, start);
      mergeNearest(nearestOf(block, train, std::min(wanted, train.rows), stream),
                   static_cast<int>(start), wanted, lists);
    }
    for (size_t i = 0; i < lists.size(); ++i) {
      std::vector<int>& images = found.emplace_back();
      for (const cv::DMatch& match : lists[i]) {
        const int image = candidates[match.trainIdx];
        if (image != queries[first + i] && images.size() < static_cast<size_t>(count))
          images.push_back(image);
      }
    }
  }
  return found;
}

}  // namespace annex::collection
