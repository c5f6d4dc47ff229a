// Matches leave as rows with the bytes of a cv::DMatch.
#include <mutex>
#include <numeric>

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

// The matches, on the host, and how many each query has.
std::pair<Array, std::vector<int>> flattened(const std::vector<std::vector<cv::DMatch>>& lists) {
  std::vector<int> counts;
  counts.reserve(lists.size());
  for (const std::vector<cv::DMatch>& list : lists) counts.push_back(static_cast<int>(list.size()));
  cv::Mat rows(std::accumulate(counts.begin(), counts.end(), 0), 4, CV_32S);
  auto* next = reinterpret_cast<cv::DMatch*>(rows.data);
  for (const std::vector<cv::DMatch>& list : lists)
    next = std::copy(list.begin(), list.end(), next);
  return {Queue().give(rows), counts};
}

// OpenCV's interface, for the `k` nearest or, if `k` is not given, those within `radius`.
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
  return flattened(lists);
}

// Keeps its index from call to call.
class FlannMatcher {
 public:
  // Sets that outlive the call are copied.
  FlannMatcher(const nb::dict& index, const nb::dict& search, const std::vector<const Array*>& sets,
               bool keepsSets)
      : matcher_(filled<cv::flann::KDTreeIndexParams>(index),
                 filled<cv::flann::SearchParams>(search)) {
    for (const Array* set : sets) matcher_.add(keepsSets ? set->host.clone() : set->host);
  }

  std::pair<Array, std::vector<int>> nearest(const Array& query, int k) {
    const std::scoped_lock lock(mutex_);
    std::vector<std::vector<cv::DMatch>> lists;
    matcher_.knnMatch(query.host, lists, k);
    return flattened(lists);
  }

 private:
  template <typename Parameters>
  static cv::Ptr<Parameters> filled(const nb::dict& values) {
    auto parameters = cv::makePtr<Parameters>();
    for (const auto& [key, value] : values) {
      const std::string name = nb::str(key).c_str();
      if (name == "algorithm") {
        parameters->setAlgorithm(static_cast<int>(nb::int_(value)));
      } else if (nb::isinstance<nb::bool_>(value)) {
        parameters->setBool(name, value.is(Py_True));
      } else if (nb::isinstance<nb::float_>(value)) {
        parameters->setFloat(name, nb::cast<float>(value));
      } else {
        parameters->setInt(name, static_cast<int>(nb::int_(value)));
      }
    }
    return parameters;
  }

  std::mutex mutex_;
  FlannBasedMatcher matcher_;
};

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

class TriangleMatcher {
 public:
  TriangleMatcher(TensorMatcher::Technique technique, TensorMatcher::Solver solver, int triangles,
                  int neighbours, bool allowsMirror, double minSupport, int seed) {
    matcher_->setTechnique(technique);
    matcher_->setSolver(solver);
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
  nb::enum_<TensorMatcher::Technique>(module, "Technique")
      .value("EXACT", TensorMatcher::Technique::Exact)
      .value("REPLICATED", TensorMatcher::Technique::Replicated)
      .value("REFERENCE_BINNED", TensorMatcher::Technique::ReferenceBinned)
      .value("BOTH_BINNED", TensorMatcher::Technique::BothBinned)
      .value("EQUAL_CLUSTERS", TensorMatcher::Technique::EqualClusters)
      .value("CAPPED", TensorMatcher::Technique::Capped);
  nb::enum_<TensorMatcher::Solver>(module, "TensorSolver")
      .value("REWEIGHTED", TensorMatcher::Solver::Reweighted)
      .value("POWER", TensorMatcher::Solver::Power)
      .value("THOROUGH", TensorMatcher::Solver::Thorough);
  nb::class_<Matcher>(module, "Matcher")
      .def("__init__",
           [](Matcher* self, int norm, bool crossCheck) {
             new (self) Matcher{norm, crossCheck};
             self->make();  // checks the norm
           })
      .def("lists", &listMatches, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg(), nb::arg(), WithoutGil())
      .def(
          "within",
          [](const Matcher& self, const Array& query, const Array& train, float radius,
             Queue& queue) {
            Array table;
            self.make()->radiusMatchAsync(query.in(), train.in(), table.host, radius, cv::noArray(),
                                          queue.stream());
            return table;
          },
          WithoutGil())
      .def("table", &tableOfNearest, WithoutGil())
      .def("pairs", &matchPairs, WithoutGil());
  nb::class_<FlannMatcher>(module, "FlannMatcher")
      .def(nb::init<const nb::dict&, const nb::dict&, const std::vector<const Array*>&, bool>())
      .def("nearest", &FlannMatcher::nearest, WithoutGil());
  nb::class_<TriangleMatcher>(module, "TensorMatcher")
      .def(nb::init<TensorMatcher::Technique, TensorMatcher::Solver, int, int, bool, double, int>())
      .def("match", &TriangleMatcher::match, WithoutGil());
}

}  // namespace annex::python
