// Accuracy on public photographs with a known geometry.
#include "geometry_gpu/checks.hpp"
#include "support/oxford.hpp"
#include "support/view_collection.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(GeometryAtScale);

CollectionScore scoreOf(TwoViewModel model) {
  const ViewCollection& all = viewCollection();
  std::vector<GpuMat> points(all.points.size());
  for (size_t i = 0; i < points.size(); ++i) points[i].upload(all.points[i]);
  GpuMat geometries;
  estimateTwoViewsAsync(points, all.pairs, all.matches, all.cameraMatrices(), geometries,
                        cv::noArray(), {model});
  std::vector<cv::Matx33d> fundamentals;
  for (const TwoViewGeometry& found : convertTwoViews(geometries)) fundamentals.push_back(found.F);
  return all.score(fundamentals);
}

// PoseLib 2.0.5 with PROSAC scores 92.9 and 63.5.
TEST_P(GeometryAtScale, PosesOfFourScenesAreAccurateAndNoFalsePairPasses) {
  ANNEX_NEEDS_DATA("scenes");
  const CollectionScore essential = scoreOf(TwoViewModel::Essential);
  EXPECT_GE(essential.auc, 93.5);
  EXPECT_EQ(essential.falsePairs, 0);
  if (!isFullScale()) return;
  const CollectionScore fundamental = scoreOf(TwoViewModel::Fundamental);
  EXPECT_GE(fundamental.auc, 63.5);
  EXPECT_EQ(fundamental.falsePairs, 0);
  std::cout << "AUC of E " << essential.auc << ", of F " << fundamental.auc << '\n';
}

TEST_P(GeometryAtScale, OxfordHomographiesAreNoWorseThanMagsacs) {
  ANNEX_NEEDS_DATA("oxford");
  // Beyond this a homography is simply wrong, and by how much says nothing.
  constexpr double kWrong = 10;
  double ours = 0;
  double magsac = 0;
  for (const std::string& sequence : kOxfordSequences) {
    int view = 1;
    const cv::Size size = oxfordView(sequence, 1).size();
    for (const auto& [first, second] : oxfordMatches(sequence)) {
      const cv::Matx33d truth = oxfordHomography(sequence, ++view);
      const auto errorOf = [&](const cv::Mat& found) {
        return found.empty() ? kWrong : std::min(kWrong, cornerError(found, truth, size));
      };
      ours += errorOf(annex::findHomography(first, second, cv::RANSAC)) / 20;
      magsac += errorOf(cv::findHomography(first, second, cv::USAC_MAGSAC)) / 20;
    }
    if (!isFullScale()) break;
  }
  // On the first sequence alone the two tie, to within 1%.
  EXPECT_LE(ours, (isFullScale() ? 1 : 1.01) * magsac);
  std::cout << "mean corner error " << ours << " px, with MAGSAC " << magsac << '\n';
}

}  // namespace
}  // namespace annex::test
