// Each technique's H(X) against the scatter-form reference. The sets are so small that every
// triangle is drawn, which lets the reference know them.
#include <annex/detail/tensor_probe.hpp>

#include "reference/tensor.hpp"
#include "support/backend_test.hpp"
#include "support/point_sets.hpp"

namespace annex::test {
namespace {

using Technique = TensorMatcher::Technique;

ANNEX_SUITE(Contraction);

struct Case {
  Case(int rows, int cols, int k, bool allowMirror)
      : pair(makePointPair(rows, 0, cols - rows, 0.05, rows + cols)),
        triangles(reference::allTriangles(pair.query, false)),
        triples(reference::allTriangles(pair.train, allowMirror)),
        neighbours(std::min<size_t>(k, triples.size())),
        given(rows, cols),
        x(rows, cols) {
    matcher->setNeighbours(k);
    matcher->setAllowMirror(allowMirror);
    cv::RNG(k).fill(given, cv::RNG::UNIFORM, 0, 1);
    for (int i = 0; i < rows * cols; ++i) x(i / cols, i % cols) = given(i);
  }

  // Relative to the norm of the expected result.
  double errorOf(Technique technique, const reference::Entries& entries, int corners = 1,
                 bool scatter = false) const {
    matcher->setTechnique(technique);
    Stream stream;
    const cv::Mat_<float> y =
        detail::probeTensor(*matcher, pair.query, pair.train, given, scatter, stream).product;
    const Eigen::MatrixXd expected = reference::scatter(entries, x, corners);
    const Eigen::Map<const Eigen::Matrix<float, -1, -1, Eigen::RowMajor>> actual(y[0], y.rows,
                                                                                 y.cols);
    return (actual.cast<double>() - expected).norm() / expected.norm();
  }

  reference::Bins binned(const reference::Triangles& shapes) const {
    return {shapes, neighbours, triples.size()};
  }

  cv::Ptr<TensorMatcher> matcher = TensorMatcher::create();
  PointPair pair;
  reference::Triangles triangles;
  reference::Triangles triples;
  size_t neighbours;
  cv::Mat_<float> given;
  Eigen::MatrixXd x;
};

std::vector<Case> cases() {
  return {{3, 3, 256, false},
          {5, 9, 1, false},
          {7, 12, 100, true},
          {13, 13, 77, false},
          {6, 35, 700, false}};
}

// Shapes are computed in floats, and the weights amplify their error by the inverse spacing.
constexpr double kTolerance = 1e-4;

TEST_P(Contraction, GatherEqualsScatter) {
  for (const Case& c : cases()) {
    const reference::Entries entries =
        reference::exactEntries(c.triangles, c.triples, c.neighbours);
    EXPECT_LT(c.errorOf(Technique::Exact, entries), kTolerance) << c.given.size();
    EXPECT_LT(c.errorOf(Technique::Replicated, entries, 3), kTolerance) << c.given.size();
    EXPECT_LT(c.errorOf(Technique::Exact, entries, 3, true), kTolerance) << c.given.size();
  }
}

TEST_P(Contraction, ReferenceBinnedUsesTheListOfEachCentre) {
  for (const Case& c : cases()) {
    EXPECT_LT(c.errorOf(Technique::ReferenceBinned,
                        reference::referenceBinnedEntries(c.triangles, c.triples, c.neighbours)),
              kTolerance)
        << c.given.size();
  }
}

TEST_P(Contraction, BothBinnedAppliesTheStencil) {
  for (const Case& c : cases()) {
    EXPECT_LT(c.errorOf(Technique::BothBinned,
                        reference::stencilEntries(c.binned(c.triangles), c.binned(c.triples))),
              kTolerance)
        << c.given.size();
  }
}

TEST_P(Contraction, CappedKeepsWhatContributesMost) {
  for (const Case& c : cases()) {
    const reference::Bins kept =
        reference::cappedByContribution(c.binned(c.triangles), c.binned(c.triples), c.x);
    EXPECT_LT(c.errorOf(Technique::Capped, reference::stencilEntries(c.binned(c.triangles), kept)),
              kTolerance)
        << c.given.size();
  }
}

TEST_P(Contraction, EqualClustersLinkToTheNearestCentroids) {
  for (const Case& c : cases()) {
    // A shape and its mirror image tie along a strip, so either may close a cluster.
    if (c.matcher->getAllowMirror()) continue;
    EXPECT_LT(c.errorOf(Technique::EqualClusters,
                        reference::clusterEntries(c.triangles, c.triples, c.neighbours)),
              kTolerance)
        << c.given.size();
  }
}

TEST_P(Contraction, BinningBothSidesSavesMemoryAndClustersBalanceTheWork) {
  const PointPair pair = makePointPair(20, 0, 10, 0.03, 1);
  const auto probe = [&](Technique technique) {
    const auto matcher = TensorMatcher::create();
    matcher->setTechnique(technique);
    return detail::probeTensor(*matcher, pair.query, pair.train, cv::Mat_<float>(20, 30, 1.0F),
                               false, Stream::Null());
  };
  EXPECT_LT(20 * probe(Technique::BothBinned).bytes, probe(Technique::Exact).bytes);
  EXPECT_EQ(probe(Technique::EqualClusters).imbalance, 1);
}

}  // namespace
}  // namespace annex::test
