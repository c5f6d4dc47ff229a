// Matches leave as rows with the bytes of a cv::DMatch.
#include <annex/matching_gpu.hpp>

#include "arrays.hpp"
#include "module.hpp"

namespace annex::python {
namespace {

struct Matcher {
  int norm;
  bool crossCheck;

  cv::Ptr<BFMatcher> make() const { return BFMatcher::create(norm, crossCheck); }
};

// OpenCV's interface, for the `k` nearest or, if `k` is not given, those within `radius`. Returns
// the matches, on the host, and how many each query has.
std::pair<Array, std::vector<int>> listMatches(const Matcher& settings, const Array& query,
                                               const std::vector<const Array*>& sets,
                                               const std::vector<const Array*>& masks,
                                               std::optional<int> k, float radius, bool isCompact,
                                               Queue& queue) {
  // That interface has no stream, and runs on the default back end and the current GPU.
  if (queue.keepsResults()) queue.stream().waitForCompletion();
  const auto reachable = [&](const Array& array) {
    const bool isElsewhere = array.isOnDevice && queue.stream().device() != Stream::Null().device();
    return isElsewhere ? Queue().give(queue.onHost(array)) : array;
  };
  const Array queries = reachable(query);
  const cv::Ptr<BFMatcher> matcher = settings.make();
  for (const Array* set : sets) matcher->add(reachable(*set).in());
  std::vector<cv::Mat> allowed;
  allowed.reserve(masks.size());
  for (const Array* mask : masks) allowed.push_back(queue.onHost(*mask));
  std::vector<std::vector<cv::DMatch>> lists;
  if (k) matcher->knnMatch(queries.in(), lists, *k, allowed, isCompact);
  if (!k) matcher->radiusMatch(queries.in(), lists, radius, allowed, isCompact);
  std::vector<cv::DMatch> all;
  std::vector<int> counts;
  counts.reserve(lists.size());
  for (const std::vector<cv::DMatch>& list : lists) {
    all.insert(all.end(), list.begin(), list.end());
    counts.push_back(static_cast<int>(list.size()));
  }
  return {Queue().give(rowsOf(all, CV_32S)), counts};
}

Array tableOfNearest(const Matcher& settings, const Array& query, const Array& train, int k,
                     const Array& mask, Queue& queue) {
  return queue.result([&](cv::OutputArray table) {
    settings.make()->knnMatchAsync(query.in(), train.in(), table, k, mask.in(), queue.stream());
  });
}

// The three arrays of GpuMatches, without the unused rows.
std::tuple<Array, Array, Array> matchPairs(const Matcher& settings,
                                           const std::vector<const Array*>& sets,
                                           const Array& pairs, float ratio, bool mutual,
                                           Queue& queue) {
  std::vector<GpuMat> descriptors;
  descriptors.reserve(sets.size());
  for (const Array* set : sets) descriptors.push_back(queue.onBackend(*set));
  std::vector<cv::Vec2i> listed;
  if (!pairs.in().empty()) queue.onHost(pairs).reshape(2).copyTo(listed);
  GpuMatches found;
  settings.make()->ratioMatchPairsAsync(descriptors, listed, found, {ratio, mutual},
                                        queue.stream());
  cv::Mat_<cv::Vec4i> last(1, 1, cv::Vec4i());
  if (!listed.empty()) found.pairs.row(found.pairs.rows - 1).download(last, queue.stream());
  const int count = last(0)[2] + last(0)[3];
  return {queue.give(found.pairs), queue.give(found.matches.rowRange(0, count)),
          queue.give(found.distances.rowRange(0, count))};
}

class Tensor {
 public:
  Tensor(int technique, int solver, int triangles, int neighbours, bool allowsMirror,
         double minSupport, int seed) {
    matcher_->setTechnique(static_cast<TensorMatcher::Technique>(technique));
    matcher_->setSolver(static_cast<TensorMatcher::Solver>(solver));
    matcher_->setTrianglesPerPoint(triangles);
    matcher_->setNeighbours(neighbours);
    matcher_->setAllowMirror(allowsMirror);
    matcher_->setMinSupport(minSupport);
    matcher_->setSeed(seed);
  }

  Array match(const Array& query, const Array& queryDescriptors, const Array& train,
              const Array& trainDescriptors, bool arePoints, Queue& queue) const {
    std::vector<cv::DMatch> matches;
    if (arePoints) {
      matcher_->matchPoints(query.in(), train.in(), matches, queryDescriptors.in(),
                            trainDescriptors.in(), queue.stream());
    } else {
      matcher_->match(keypointsOf(query, queue), queryDescriptors.in(), keypointsOf(train, queue),
                      trainDescriptors.in(), matches, queue.stream());
    }
    return queue.give(rowsOf(matches, CV_32S));
  }

 private:
  cv::Ptr<TensorMatcher> matcher_ = TensorMatcher::create();
};

}  // namespace

void bindMatchers(nb::module_& module) {
  nb::class_<Matcher>(module, "Matcher")
      .def("__init__",
           [](Matcher* self, int norm, bool crossCheck) {
             new (self) Matcher{norm, crossCheck};
             self->make();  // checks the norm
           })
      .def("lists", &listMatches, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg(), nb::arg(), WithoutGil())
      .def("table", &tableOfNearest, WithoutGil())
      .def("pairs", &matchPairs, WithoutGil());
  nb::class_<Tensor>(module, "TensorMatcher")
      .def(nb::init<int, int, int, int, bool, double, int>())
      .def("match", &Tensor::match, WithoutGil());
}

}  // namespace annex::python
