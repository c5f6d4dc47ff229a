// One Baum-Welch iteration. The data is drawn from one random model, and another is trained on it.
#include <annex/hmm_gpu.hpp>

#include "support/hmm_models.hpp"
#include "support/timing.hpp"

namespace annex::perf {
namespace {

struct Workload {
  const char* name;
  test::HmmShape shape;
  int sequences;
  int length;

  std::vector<int> lengths(int count) const { return std::vector<int>(count, length); }
  // Forward, backward and the transition counts; the densities and their moments.
  double flopPerFrame() const {
    const double edges = 1.0 * shape.states * (shape.band > 0 ? shape.band : shape.states);
    const bool gaussian = shape.emission != HMM::Emission::Categorical;
    return 6 * edges + (gaussian ? 8.0 * shape.states * shape.mixtures * shape.width : 0);
  }
};

const cv::Mat& observationsOf(const Workload& work) {
  static std::pair<std::string, cv::Mat> kept;
  if (kept.first != work.name) {
    kept = {work.name, test::observationsFrom(*test::randomHmm(work.shape, 1),
                                              work.lengths(work.sequences), 1)};
  }
  return kept.second;
}

enum class Input { Device, Host, Streamed };

void train(benchmark::State& state, Stream& stream, const Workload& work, int sequences,
           Input input) {
  const cv::Mat host = observationsOf(work).rowRange(0, sequences * work.length);
  const GpuMat device = input == Input::Device ? GpuMat(host, stream) : GpuMat();
  const std::vector<int> lengths = work.lengths(sequences);
  const cv::Ptr<HMM> model = test::randomHmm(work.shape, 2);
  test::setIterations(*model, 1);
  if (input == Input::Streamed) model->setMemoryBudget(size_t{256} << 20);
  std::vector<double> history;
  measureByClock(state, [&] {
    const cv::_InputArray frames = device.empty() ? cv::_InputArray(host) : device;
    history.push_back(model->fit(frames, lengths, stream)[0]);
  });
  check(history.back() > history.front(), "the likelihood did not rise");
  Stream cpu(Backend::CPU);
  const cv::Mat first = host.rowRange(0, work.length);
  const double exact = model->score(first, cv::noArray(), cv::noArray(), cpu);
  check(std::abs(model->score(first, cv::noArray(), cv::noArray(), stream) / exact - 1) < 1e-5,
        "the score differs from double precision");
  const auto perSecond = benchmark::Counter::kIsIterationInvariantRate;
  state.counters["frames"] = {1.0 * host.rows, perSecond};
  state.counters["FLOP"] = {host.rows * work.flopPerFrame(), perSecond};
}

void addWorkload(const Workload& work) {
  const std::string name = std::string("hmm/") + work.name;
  addOnBackends(name, [=](benchmark::State& state, Stream& stream) {
    train(state, stream, work, work.sequences, Input::Device);
  });
  // On a part of the sequences; compare the frames per second.
  add(name + "/one-thread", [=](benchmark::State& state) {
    Stream stream(Backend::CPU);
    const int threads = cv::getNumThreads();
    cv::setNumThreads(1);
    train(state, stream, work, std::max(1, work.sequences / 128), Input::Device);
    cv::setNumThreads(threads);
  });
}

void addAll() {
  const Workload gmm{"gmm", {HMM::Emission::Diagonal, 32, 39, 8}, 4096, 500};
  addWorkload(gmm);
  for (const Input input : {Input::Host, Input::Streamed}) {
    if (getCudaEnabledDeviceCount() == 0) break;
    add(input == Input::Host ? "hmm/gmm-host/cuda" : "hmm/gmm-streamed/cuda",
        [=](benchmark::State& state) {
          Stream stream(Backend::CUDA);
          train(state, stream, gmm, gmm.sequences, input);
        });
  }
  addWorkload({"categorical", {HMM::Emission::Categorical, 256, 64}, 1024, 1000});
  addWorkload({"banded", {HMM::Emission::Categorical, 256, 64, 1, 2}, 1024, 1000});
  addWorkload({"long", {HMM::Emission::Diagonal, 8, 4}, 1, 1000000});
}

}  // namespace
}  // namespace annex::perf

int main(int argc, char** argv) {
  annex::perf::addAll();
  return annex::perf::runBenchmarks(argc, argv);
}
