// annex::BFMatcher as OpenCV sees it: the train collection, lists of matches and storage.
#include <algorithm>
#include <iterator>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>
#include <annex/detail/storage.hpp>

#include "matcher/search.hpp"
#include "matcher/train_set.hpp"

namespace annex {
namespace {

using detail::require;
using MatchLists = std::vector<std::vector<cv::DMatch>>;

constexpr int kMatcherFormatVersion = 1;

cv::Mat tableOnHost(cv::InputArray table, Stream& stream) {
  if (table.empty()) return {};
  require(table.type() == CV_32SC4, "BFMatcher: table is ", cv::typeToString(table.type()),
          " but a match table is CV_32SC4");
  return detail::onHost(table, stream);
}

void appendMatches(const cv::Mat& table, int row, std::vector<cv::DMatch>& matches) {
  const auto* first = table.ptr<cv::DMatch>(row);
  std::copy_if(first, first + table.cols, std::back_inserter(matches),
               [](const cv::DMatch& match) { return match.trainIdx >= 0; });
}

void dropEmptyIf(bool isCompact, MatchLists& lists) {
  if (isCompact)
    lists.erase(
        std::remove_if(lists.begin(), lists.end(), [](const auto& list) { return list.empty(); }),
        lists.end());
}

// One core is done with a small search in host memory before the GPU could answer.
Stream streamFor(cv::InputArray query, const match::TrainSet& train) {
  constexpr double kMostValues = 1 << 21;
  constexpr double kValuesPerPair = 32;  // what it costs to compare a distance with the best
  const bool isSmall =
      !detail::onDevice(query) && train.isOnHost() &&
      (query.size().width + kValuesPerPair) * query.size().height * train.rows() <= kMostValues;
  return isSmall && Stream::Null().backend() == Backend::CUDA &&
                 detail::mayStayOnHost(Stream::Null())
             ? Stream(Backend::CPU)
             : Stream::Null();
}

}  // namespace

BFMatcher::BFMatcher(int norm, bool checksBothWays)
    : cv::BFMatcher(norm, checksBothWays), train_(std::make_shared<match::TrainSet>()) {
  match::normOf(norm);
}

cv::Ptr<BFMatcher> BFMatcher::create(int normType, bool crossCheck) {
  return cv::makePtr<BFMatcher>(normType, crossCheck);
}

bool BFMatcher::empty() const { return train_->images() == 0; }
cv::String BFMatcher::getDefaultName() const { return "annex_BFMatcher"; }

// The base class checks masks against its two collections, and may index either.
void BFMatcher::showToBase(size_t image) {
  trainDescCollection.push_back(train_->onHost(image));
  utrainDescCollection.emplace_back();
}

void BFMatcher::add(cv::InputArrayOfArrays descriptors) {
  if (train_.use_count() > 1) train_ = std::make_shared<match::TrainSet>(*train_);
  const auto addImage = [&](const auto& image) {
    train_->add(image);
    showToBase(train_->images() - 1);
  };
  if (detail::onDevice(descriptors)) {
    addImage(detail::shareDeviceArray(descriptors));
  } else if (descriptors.isMatVector() || descriptors.isUMatVector()) {
    for (int i = 0; i < descriptors.size().width; ++i)
      addImage(descriptors.isMatVector() ? descriptors.getMat(i) : descriptors.getMat(i).clone());
  } else {
    addImage(descriptors.isMat() ? descriptors.getMat() : descriptors.getMat().clone());
  }
}

void BFMatcher::clear() {
  cv::BFMatcher::clear();
  train_ = std::make_shared<match::TrainSet>();
}

cv::Ptr<cv::DescriptorMatcher> BFMatcher::clone(bool emptyTrainData) const {
  auto copy = create(normType, crossCheck);
  if (!emptyTrainData) *copy->train_ = train_->deepCopy();
  for (size_t i = 0; i < copy->train_->images(); ++i) copy->showToBase(i);
  return copy;
}

void BFMatcher::save(const cv::String& filename) const {
  detail::saveUnderAnyName(*this, getDefaultName(), filename);
}

void BFMatcher::write(cv::FileStorage& storage) const {
  detail::writeSetting(storage, "formatVersion", kMatcherFormatVersion);
  detail::writeSetting(storage, "normType", normType);
  detail::writeSetting(storage, "crossCheck", crossCheck);
}

void BFMatcher::read(const cv::FileNode& node) {
  detail::requireFormatUpTo(node, "BFMatcher", kMatcherFormatVersion);
  int norm = normType;
  detail::readSetting(node, "BFMatcher", "normType", norm);
  match::normOf(norm);
  detail::readSetting(node, "BFMatcher", "crossCheck", crossCheck);
  normType = norm;
}

void BFMatcher::knnMatchAsync(cv::InputArray query, cv::InputArray train, cv::OutputArray table,
                              int k, cv::InputArray mask, Stream& stream) const {
  match::Search(normType, query, train, mask, stream)
      .findNearest(k, match::kNoRatio, crossCheck, table);
}

void BFMatcher::knnMatchImpl(cv::InputArray query, MatchLists& matches, int k,
                             cv::InputArrayOfArrays masks, bool compactResult) {
  require(k == 1 || !crossCheck, "BFMatcher: k is ", k, " but crossCheck needs 1");
  const cv::Mat mask = train_->mergeMasks(masks, query.size().height);
  Stream stream = streamFor(query, *train_);
  GpuMat table;
  knnMatchAsync(query, train_->merged(stream), table, std::min(k, std::max(train_->rows(), 1)),
                mask, stream);
  convert(table, matches, stream);
  train_->localise(matches);
  dropEmptyIf(compactResult, matches);
}

void BFMatcher::radiusMatchImpl(cv::InputArray query, MatchLists& matches, float maxDistance,
                                cv::InputArrayOfArrays masks, bool compactResult) {
  const cv::Mat mask = train_->mergeMasks(masks, query.size().height);
  Stream stream = streamFor(query, *train_);
  match::Search(normType, query, train_->merged(stream), mask, stream)
      .findWithin(maxDistance, matches);
  train_->localise(matches);
  dropEmptyIf(compactResult, matches);
}

void BFMatcher::radiusMatchAsync(cv::InputArray query, cv::InputArray train, cv::OutputArray table,
                                 float maxDistance, cv::InputArray mask, Stream& stream) const {
  match::Search(normType, query, train, mask, stream).findWithin(maxDistance, table);
}

void BFMatcher::radiusMatchConvert(cv::InputArray table, MatchLists& matches, bool compactResult) {
  const cv::Mat host = tableOnHost(table, Stream::Null()).clone();
  const auto* first = reinterpret_cast<const cv::DMatch*>(host.data);
  require(
      host.cols == 1 && first[host.rows - 1].trainIdx == -1 && first[host.rows - 1].queryIdx >= 0,
      "BFMatcher: the table is not from radiusMatchAsync");
  matches.assign(first[host.rows - 1].queryIdx, {});
  std::for_each(first, first + host.rows - 1,
                [&](const cv::DMatch& match) { matches.at(match.queryIdx).push_back(match); });
  dropEmptyIf(compactResult, matches);
}

void BFMatcher::knnMatchConvert(cv::InputArray table, MatchLists& matches, bool compactResult) {
  convert(table, matches);
  dropEmptyIf(compactResult, matches);
}

void BFMatcher::convert(cv::InputArray table, std::vector<cv::DMatch>& matches, Stream& stream) {
  const cv::Mat host = tableOnHost(table, stream);
  matches.clear();
  for (int row = 0; row < host.rows; ++row) appendMatches(host, row, matches);
}

void BFMatcher::convert(cv::InputArray table, MatchLists& matches, Stream& stream) {
  const cv::Mat host = tableOnHost(table, stream);
  matches.resize(host.rows);
  for (int row = 0; row < host.rows; ++row) {
    matches[row].clear();
    matches[row].reserve(host.cols);
    appendMatches(host, row, matches[row]);
  }
}

}  // namespace annex
