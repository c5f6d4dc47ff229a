// annex::FlannBasedMatcher, and the matchers by name.
#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/features2d_gpu.hpp>

namespace annex {
namespace {

// getInt() throws for the algorithm, which is stored as an enum.
bool isLsh(const cv::flann::IndexParams& parameters) {
  std::vector<cv::String> names;
  std::vector<cv::flann::FlannIndexType> types;
  std::vector<cv::String> texts;
  std::vector<double> numbers;
  parameters.getAll(names, types, texts, numbers);
  const size_t place = std::find(names.begin(), names.end(), "algorithm") - names.begin();
  return place < names.size() && numbers[place] == static_cast<int>(cvflann::FLANN_INDEX_LSH);
}

}  // namespace

cv::Ptr<FlannBasedMatcher> FlannBasedMatcher::create() { return cv::makePtr<FlannBasedMatcher>(); }

cv::Ptr<cv::DescriptorMatcher> FlannBasedMatcher::clone(bool emptyTrainData) const {
  auto copy = cv::makePtr<FlannBasedMatcher>(indexParams, searchParams);
  if (emptyTrainData) return copy;
  for (const cv::Mat& image : trainDescCollection) copy->add(image.clone());
  for (const cv::UMat& image : utrainDescCollection) copy->add(image.clone());
  return copy;
}

// The times are rough ones of one core, which is all that FLANN uses. On the CPU the exact search
// goes on until it has lost as much time as building the index takes.
cv::Ptr<BFMatcher> FlannBasedMatcher::exactMatcherFor(cv::InputArray query, int k) {
  constexpr double kSecondsPerValue = 6e-11;
  constexpr double kSecondsPerQuery = 1e-5;
  constexpr double kSecondsPerIndexedRow = 3e-6;
  const bool isBinary = isLsh(*indexParams);
  detail::require(query.type() == (isBinary ? CV_8UC1 : CV_32FC1),
                  "FlannBasedMatcher: the descriptors are ", cv::typeToString(query.type()),
                  ", but an LSH index takes CV_8U and the others CV_32F. For binary descriptors "
                  "such as ORB's, BFMatcher with NORM_HAMMING is exact");
  cv::Ptr<BFMatcher> exact = BFMatcher::create(isBinary ? cv::NORM_HAMMING : cv::NORM_L2);
  exact->add(trainDescCollection);
  exact->add(utrainDescCollection);
  if (Stream::Null().backend() == Backend::CUDA || k > addedDescCount) return exact;
  const double perQuery = kSecondsPerValue * query.size().width * addedDescCount /
                          std::min(query.size().height, cv::getNumThreads());
  const double loss = query.size().height * (perQuery - kSecondsPerQuery);
  if (loss <= 0) return exact;
  if (mergedDescriptors.size() < addedDescCount) {
    secondsLost_ += loss;
    if (secondsLost_ < kSecondsPerIndexedRow * addedDescCount) return exact;
  }
  cv::FlannBasedMatcher::train();
  return nullptr;
}

void FlannBasedMatcher::knnMatchImpl(cv::InputArray query,
                                     std::vector<std::vector<cv::DMatch>>& matches, int k,
                                     cv::InputArrayOfArrays masks, bool compactResult) {
  if (const cv::Ptr<BFMatcher> exact = exactMatcherFor(query, k))
    return exact->knnMatch(query, matches, k);
  const cv::Mat rows = detail::onHost(query, Stream::Null());
  cv::FlannBasedMatcher::knnMatchImpl(rows.isContinuous() ? rows : rows.clone(), matches, k, masks,
                                      compactResult);
}

// FLANN's own search would fill a matrix of queries by train rows, which takes as long as an exact
// one.
void FlannBasedMatcher::radiusMatchImpl(cv::InputArray query,
                                        std::vector<std::vector<cv::DMatch>>& matches,
                                        float maxDistance, cv::InputArrayOfArrays /*masks*/,
                                        bool /*compactResult*/) {
  exactMatcherFor(query, INT_MAX)->radiusMatch(query, matches, maxDistance);
}

cv::Ptr<cv::DescriptorMatcher> DescriptorMatcher::create(const cv::String& descriptorMatcherType) {
  if (descriptorMatcherType == "FlannBased") return FlannBasedMatcher::create();
  for (const auto& [suffix, norm] : {std::pair("", cv::NORM_L2),
                                     {"-SL2", cv::NORM_L2SQR},
                                     {"-L1", cv::NORM_L1},
                                     {"-Hamming", cv::NORM_HAMMING},
                                     {"-HammingLUT", cv::NORM_HAMMING},
                                     {"-Hamming(2)", cv::NORM_HAMMING2}}) {
    if (descriptorMatcherType == std::string("BruteForce") + suffix) return createBFMatcher(norm);
  }
  detail::reject("there is no matcher '", descriptorMatcherType,
                 "'; the names are FlannBased, and BruteForce alone or with -SL2, -L1, -Hamming or "
                 "-Hamming(2)");
}

cv::Ptr<cv::DescriptorMatcher> DescriptorMatcher::create(MatcherType matcherType) {
  const std::array names{
      "FlannBased",    "BruteForce", "BruteForce-L1", "BruteForce-Hamming", "BruteForce-HammingLUT",
      "BruteForce-SL2"};
  detail::requireRange("DescriptorMatcher", "matcherType", matcherType, FLANNBASED, BRUTEFORCE_SL2);
  return create(names.at(matcherType - FLANNBASED));
}

cv::Ptr<DescriptorMatcher> DescriptorMatcher::createBFMatcher(int normType) {
  return cv::makePtr<DescriptorMatcher>(normType);
}

}  // namespace annex
