// Ask and tell.
#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>

#include "session_file.hpp"

namespace annex {
namespace optim {
namespace {

using detail::require;

template <typename T>
class Session final : public OptimizerSession {
 public:
  Session(const Problem& problem, Stream& stream) : search_(problem, nullptr, stream) {
    search_.clearRows();
  }

  bool ask(cv::OutputArray candidates) override {
    if (!search_.isRunning()) {
      detail::releaseOutput(candidates);
      return false;
    }
    const GpuMat proposed = search_.propose();
    detail::Output output(candidates, proposed.size(), proposed.type(), search_.stream(),
                          "ask: candidates");
    proposed.copyTo(output.mat(), search_.stream());
    output.finish();
    return true;
  }

  void tell(cv::InputArray costs, cv::InputArray constraints) override {
    require(search_.isRunning(), "tell: the search has ended");
    const int rows = search_.propose().rows;
    require(costs.total() == static_cast<size_t>(rows), "tell: there are ", costs.total(),
            " costs but ", rows, " candidates");
    const GpuMat values = denseRows(costs, rows, costs_, "tell: costs");
    search_.accept(values, constraints.empty()
                               ? GpuMat()
                               : denseRows(constraints, rows, constraints_, "tell: constraints"));
  }

  void endGlobalSearch() override { search_.endGlobalSearch(); }
  bool isPolishing() const override { return search_.isPolishing(); }
  cv::Mat getConstraintBands() const override { return search_.bands().clone(); }

  std::vector<GlobalOptimizer::Result> getResults() const override { return search_.results(); }

  void save(const std::string& path) const override {
    detail::writeStorage(path, [&](cv::FileStorage& storage) {
      writeSession(storage, search_.problem(), search_.snapshot());
    });
  }

  void restore(const cv::FileNode& map) { search_.restore(readSnapshot<T>(map)); }

 private:
  // One row of as many values counts as a column.
  GpuMat denseRows(cv::InputArray array, int rows, GpuMat& memory, const char* name) {
    const int type = search_.problem().type;
    const auto total = static_cast<int>(array.total());
    const cv::Size size = array.size();
    require(array.channels() == 1 && (size.height == rows || (size.height == 1 && total == rows)),
            name, " is ", detail::sizeText(size),
            " but must have one channel, and a row for each of ", rows, " candidates");
    memory.create(1, total, type, search_.stream());
    GpuMat given(size.height, size.width, type, memory.data);
    if (detail::onDevice(array)) {
      require(array.type() == type, name,
              " is on the device, so it must have the candidates' type");
      detail::acquireInput(array, search_.stream(), name).copyTo(given, search_.stream());
    } else {
      given.upload(cv::Mat_<T>(array.getMat()), search_.stream());
    }
    return {rows, total / rows, type, memory.data};
  }

  Search<T> search_;
  GpuMat costs_;
  GpuMat constraints_;
};

template <typename T>
cv::Ptr<OptimizerSession> resume(const Problem& problem, const cv::FileNode& map, Stream& stream) {
  const auto session = std::make_shared<Session<T>>(problem, stream);
  session->restore(map);
  return std::static_pointer_cast<OptimizerSession>(session);
}

}  // namespace

cv::Ptr<OptimizerSession> startSession(const Problem& problem, Stream& stream) {
  if (problem.type == CV_32F)
    return std::shared_ptr<OptimizerSession>(std::make_shared<Session<float>>(problem, stream));
  return std::shared_ptr<OptimizerSession>(std::make_shared<Session<double>>(problem, stream));
}

}  // namespace optim

cv::Ptr<OptimizerSession> OptimizerSession::load(const std::string& path, Stream& stream) {
  const cv::FileStorage storage = detail::readStorage(path);
  try {
    const cv::FileNode map = storage.getFirstTopLevelNode();
    const optim::Problem problem = optim::readProblem(map);
    return problem.type == CV_32F ? optim::resume<float>(problem, map, stream)
                                  : optim::resume<double>(problem, map, stream);
  } catch (const cv::Exception& error) {
    if (error.code != cv::Error::StsBadArg) throw;
    detail::reject(path, ": ", error.err);
  }
}

}  // namespace annex
