#include "matcher/search.hpp"

#include <algorithm>
#include <cstddef>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/parallel_for.hpp>

#include "gpu_features.hpp"
#include "matcher/engine.hpp"

namespace annex::match {
namespace {

using detail::reject;
using detail::require;

static_assert(sizeof(Match) == sizeof(cv::DMatch) &&
              offsetof(Match, train) == offsetof(cv::DMatch, trainIdx) &&
              offsetof(Match, distance) == offsetof(cv::DMatch, distance));

constexpr int kMaxColumns = 1 << 15;  // squared byte distances then fit 32 bits
constexpr int kMaxRows = 1 << 30;

detail::Block blockOf(const SortedMatches& run) {
  return {reinterpret_cast<uint8_t*>(run.items.data()), sizeof(Match),
          static_cast<int>(run.items.size()), 1, sizeof(Match)};
}

}  // namespace

void validate(cv::InputArray descriptors, Norm norm, const char* name) {
  if (descriptors.empty()) return;
  const int type = descriptors.type();
  const bool isBinary = norm == Norm::Hamming || norm == Norm::Hamming2;
  if (type != CV_8UC1 && (isBinary || type != CV_32FC1)) {
    reject("BFMatcher: ", name, " is ", cv::typeToString(type), " but this norm needs ",
           isBinary ? "CV_8UC1" : "CV_32FC1 or CV_8UC1");
  }
  const cv::Size size = descriptors.size();
  require(size.width <= kMaxColumns && size.height <= kMaxRows, "BFMatcher: ", name, " has ",
          size.height, " rows of ", size.width, " but may have ", kMaxRows, " of ", kMaxColumns);
}

Descriptors descriptorsOf(const GpuMat& mat) {
  return {detail::viewOf<const uint8_t>(mat), mat.depth() == CV_32F, nullptr, {}};
}

Norm normOf(int normType) {
  switch (normType) {
    case cv::NORM_L1:
      return Norm::L1;
    case cv::NORM_L2:
      return Norm::L2;
    case cv::NORM_L2SQR:
      return Norm::L2Squared;
    case cv::NORM_HAMMING:
      return Norm::Hamming;
    case cv::NORM_HAMMING2:
      return Norm::Hamming2;
    default:
      reject("BFMatcher: normType is ", normType,
             " but must be NORM_L1, NORM_L2, NORM_L2SQR, NORM_HAMMING or NORM_HAMMING2");
  }
}

void requireAlike(cv::InputArray a, cv::InputArray b, const char* nameOfA, const char* nameOfB) {
  if (a.empty() || b.empty() || (a.type() == b.type() && a.size().width == b.size().width)) return;
  reject("BFMatcher: ", nameOfA, " has ", a.size().width, " columns of ",
         cv::typeToString(a.type()), " but ", nameOfB, " has ", b.size().width, " of ",
         cv::typeToString(b.type()));
}

Search::Search(int normType, cv::InputArray query, cv::InputArray train, cv::InputArray mask,
               Stream& stream)
    : stream_(stream) {
  const Norm norm = normOf(normType);
  validate(query, norm, "query");
  validate(train, norm, "train");
  requireAlike(query, train, "query", "train");
  query_ = detail::acquireInput(query, stream, "BFMatcher: query");
  train_ = detail::acquireInput(train, stream, "BFMatcher: train");
  if (!query_.empty() && !train_.empty()) {
    mask_ = detail::acquireMask(mask, {train_.rows, query_.rows}, stream,
                                "BFMatcher: mask (train rows wide, query rows high)");
  }
  problem_ = {descriptorsOf(query_), descriptorsOf(train_), {mask_.data, mask_.step, 1}, norm};
}

Search::Search(int normType, const GpuFeatures& query, const GpuFeatures& train, Stream& stream)
    : Search(normType, query.descriptors, train.descriptors, cv::noArray(), stream) {
  const auto countOf = [&](const GpuFeatures& features) {
    sift::requireWellFormed(features);
    return detail::acquireInput(features.count, stream, "BFMatcher: count").ptr<int>();
  };
  problem_.query.count = countOf(query);
  problem_.train.count = countOf(train);
}

void Search::findNearest(int k, float ratio, bool crossCheck, cv::OutputArray table) const {
  require(k >= 1, "BFMatcher: k is ", k, " but must be at least 1");
  require(k == 1 || !crossCheck, "BFMatcher: k is ", k, " but crossCheck needs 1");
  if (query_.empty()) {
    detail::releaseOutput(table);
    return;
  }
  const Engine engine = engineOf(detail::contextOf(stream_));
  detail::Context& context = detail::contextOf(stream_);
  detail::Output output(table, {k, query_.rows}, CV_32SC4, stream_, "BFMatcher: table");
  const auto forward = detail::viewOf<Match>(output.mat());
  engine.findNearest(context, problem_, {forward, ratio});
  if (crossCheck && !train_.empty()) {
    const GpuMat backward(train_.rows, 1, CV_32SC4, stream_);
    engine.findNearest(context, problem_.reversed(), {detail::viewOf<Match>(backward), kNoRatio});
    engine.keepMutual(context, forward, detail::viewOf<Match>(backward));
  }
  output.finish();
}

std::vector<SortedMatches> Search::runsWithin(float radius) const {
  if (query_.empty() || train_.empty()) return {};
  return engineOf(detail::contextOf(stream_))
      .findWithin(detail::contextOf(stream_), problem_, radius);
}

// The lists are filled straight from the pieces of the download.
void Search::findWithin(float radius, std::vector<std::vector<cv::DMatch>>& lists) const {
  constexpr size_t kLeastForThreads = 50'000;
  lists.assign(query_.rows, {});
  std::vector<cv::DMatch>* first = lists.data();
  for (const SortedMatches& run : runsWithin(radius)) {
    const auto startOf = [&](size_t i) { return i == 0 ? 0 : run.ends[i - 1]; };
    detail::parallelFor(
        static_cast<int>(run.ends.size()),
        [&](int i) { first[i].resize(run.ends[i] - startOf(i)); },
        run.items.size() < kLeastForThreads ? 1 : 0);
    const auto read = [&](const detail::Block& part, int row, int /*col*/) {
      const auto* matches = reinterpret_cast<const cv::DMatch*>(part.data);
      for (int done = 0; done < part.rows;) {
        const size_t i = &lists[matches[done].queryIdx] - first;
        const int count = std::min(part.rows, static_cast<int>(run.ends[i]) - row) - done;
        std::copy_n(matches + done, count, first[i].begin() + (row + done - startOf(i)));
        done += count;
      }
    };
    if (run.items.size() > 0) detail::contextOf(stream_).download(blockOf(run), read, {});
    first += run.ends.size();
  }
}

void Search::findWithin(float radius, cv::OutputArray table) const {
  const std::vector<SortedMatches> runs = runsWithin(radius);
  int rows = 0;
  for (const SortedMatches& run : runs) rows += static_cast<int>(run.items.size());
  detail::Output output(table, {1, rows + 1}, CV_32SC4, stream_, "BFMatcher: table");
  rows = 0;
  for (const SortedMatches& run : runs) {
    const auto count = static_cast<int>(run.items.size());
    if (count > 0)
      detail::contextOf(stream_).copy(
          blockOf(run), detail::blockOf(output.mat().rowRange(rows, rows + count)), {});
    rows += count;
  }
  output.mat().row(rows).setTo({static_cast<double>(query_.rows), -1, -1, 0}, stream_);
  output.finish();
}

}  // namespace annex::match
