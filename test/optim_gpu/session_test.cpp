// Ask and tell, and saved searches.
#include "optim_gpu/functors.hpp"
#include "support/agreement.hpp"
#include "support/backend_test.hpp"
#include "support/folders.hpp"
#include "support/optimizers.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Sessions);

constexpr int kSessionDims = 3;

double bowl(const double* x) {
  return std::abs(x[0] - 3) + 2 * x[1] * x[1] + std::abs(x[2] + x[0]);
}

// Returns false once the search has ended.
bool step(OptimizerSession& session) {
  cv::Mat points;
  if (!session.ask(points)) return false;
  points.convertTo(points, CV_64F);
  std::vector<double> costs(points.rows);
  for (int i = 0; i < points.rows; ++i) costs[i] = bowl(points.ptr<double>(i));
  session.tell(costs);
  return true;
}

std::vector<GlobalOptimizer::Result> finish(OptimizerSession& session) {
  while (step(session)) {
  }
  return session.getResults();
}

cv::Ptr<GlobalOptimizer> polishing(const std::string& name) {
  cv::Ptr<GlobalOptimizer> optimizer =
      optimizerFor(name + "+polish", Kind::Sphere, kSessionDims, 400);
  optimizer->setFunction(cv::makePtr<HostFunction>(kSessionDims, bowl));
  optimizer->setPopulationSize(11);
  optimizer->setRuns(2);
  return optimizer;
}

void expectSame(const std::vector<GlobalOptimizer::Result>& found,
                const std::vector<GlobalOptimizer::Result>& expected) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t run = 0; run < found.size(); ++run) {
    EXPECT_TRUE(sameBytes(found[run].x, expected[run].x));
    EXPECT_EQ(found[run].cost, expected[run].cost);
    EXPECT_EQ(found[run].evaluations, expected[run].evaluations);
    EXPECT_EQ(found[run].reason, expected[run].reason);
    EXPECT_EQ(found[run].history.size(), expected[run].history.size());
  }
}

TEST_P(Sessions, MakeTheSearchOfMinimize) {
  Stream stream;
  for (const std::string& name : kOptimizers) {
    SCOPED_TRACE(name);
    const cv::Ptr<GlobalOptimizer> optimizer = polishing(name);
    optimizer->minimize(cv::noArray());
    expectSame(finish(*optimizer->start(kSessionDims, CV_64F, stream)), optimizer->getResults());
  }
}

TEST_P(Sessions, GoOnFromAFileAsIfNeverStopped) {
  const TemporaryFolder folder;
  const char* files[] = {"s.yml", "s.json", "s.xml"};
  int count = 0;
  for (const std::string& name : kOptimizers) {
    SCOPED_TRACE(name);
    const int type = count % 2 == 0 ? CV_64F : CV_32F;
    const std::string path = folder / files[count++ % 3];
    const cv::Ptr<GlobalOptimizer> optimizer = polishing(name);
    cv::Ptr<OptimizerSession> session = optimizer->start(kSessionDims, type);
    for (int i = 0; i % 4 != 0 || i < 100; ++i) {
      // Also between an ask and its tell.
      if (cv::Mat points; i % 8 == 4) session->ask(points);
      if (i % 4 == 0) {
        session->save(path);
        session = OptimizerSession::load(path);
      }
      if (!step(*session)) break;
    }
    expectSame(finish(*session), finish(*optimizer->start(kSessionDims, type)));
  }
}

TEST_P(Sessions, TakeDeviceArraysAndConstraints) {
  const cv::Ptr<GlobalOptimizer> optimizer = optimizerFor("cma", Kind::Sphere, 2, 900);
  const cv::Ptr<OptimizerSession> session = optimizer->start(2, CV_32F);
  // The least x for which -x <= 5.
  for (GpuMat points; session->ask(points);) {
    cv::Mat host;
    points.download(host);
    session->tell(points.col(0), cv::Mat(-host.col(0) - 5));
  }
  EXPECT_NEAR(session->getResults()[0].cost, -5, 1e-3);
  EXPECT_GE(session->getResults()[0].cost, -5);
}

TEST_P(Sessions, MisuseAndDamageAreNamed) {
  const cv::Ptr<OptimizerSession> session = polishing("rand")->start(kSessionDims);
  cv::Mat first;
  cv::Mat again;
  session->ask(first);
  EXPECT_TRUE(failsWith("2 costs but 22 candidates", [&] { session->tell(std::vector{1., 2.}); }));
  session->ask(again);
  EXPECT_TRUE(sameBytes(first, again));
  EXPECT_EQ(session->getResults()[0].reason, GlobalOptimizer::Stop::Cancelled);

  const TemporaryFolder folder;
  session->save(folder / "s.yml");
  std::string text = contentOf(folder / "s.yml");
  putContent(folder / "s.yml", text.replace(text.find("dims: 3"), 7, "dims: 4"));
  EXPECT_TRUE(failsWith("is damaged", [&] { OptimizerSession::load(folder / "s.yml"); }));
  polishing("rand")->save(folder / "s.yml");
  EXPECT_TRUE(
      failsWith("not a saved OptimizerSession", [&] { OptimizerSession::load(folder / "s.yml"); }));
  finish(*session);
  EXPECT_TRUE(failsWith("has ended", [&] { session->tell(std::vector{1.0}); }));
}

}  // namespace
}  // namespace annex::test
