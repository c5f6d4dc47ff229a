// One Baum-Welch iteration, unless the name says otherwise. The data is drawn from one random
// model, and another is trained on it.
#include <numeric>

#include <annex/hmm_gpu.hpp>

#include "support/hmm_models.hpp"
#include "support/timing.hpp"

namespace annex::perf {
namespace {

using Emission = HMM::Emission;

enum class Work { Train, Decode, Score };
enum class Input { Device, Host, Streamed };

struct Workload {
  std::string name;
  test::HmmShape shape;
  int sequences;
  int length;
  Work work = Work::Train;
  // The model is that of the data, and mostly stays in a state or goes to one of the next three.
  bool hasConverged = false;
  double missing = 0;  // the share of the values
  double stay = 0;     // if not 0, the model is that of the data, and stays with this probability

  std::vector<int> lengths(int count) const { return std::vector<int>(count, length); }
  // The forward pass and the densities; in training also the backward pass and all counts.
  double flopPerFrame() const {
    const double edges = 1.0 * shape.states * (shape.band > 0 ? shape.band : shape.states);
    const double terms = shape.emission == Emission::Categorical ? 0
                         : shape.emission == Emission::Full ? shape.width * (shape.width + 3) / 2.0
                                                            : 2 * shape.width;
    const double densities = 2 * terms * shape.states * shape.mixtures;
    return work == Work::Train ? 6 * edges + 2 * densities : 2 * edges + densities;
  }

  cv::Ptr<HMM> model(int seed) const {
    cv::Ptr<HMM> drawn = test::randomHmm(shape, hasConverged || stay > 0 ? 1 : seed);
    if (stay > 0) {
      HMM::Parameters sticky = drawn->getParameters();
      sticky.transitions =
          stay * cv::Mat::eye(shape.states, shape.states, CV_64F) + (1 - stay) * sticky.transitions;
      sticky.covariances = 1;
      drawn->setParameters(sticky);
    }
    if (!hasConverged) return drawn;
    cv::Mat_<double> transitions(shape.states, shape.states);
    for (int from = 0; from < shape.states; ++from) {
      for (int ahead = 0; ahead < shape.states; ++ahead) {
        transitions(from, (from + ahead) % shape.states) =
            ahead == 0  ? 0.91
            : ahead < 4 ? 0.03
                        : std::pow(0.1, 20 + 7 * ahead % 330);
      }
    }
    drawn->setParameters({{}, transitions, {}, {}, {}, {}});
    return drawn;
  }
};

const cv::Mat& observationsOf(const Workload& work) {
  static std::pair<std::string, cv::Mat> kept;
  if (kept.first == work.name) return kept.second;
  std::vector<cv::Mat> parts(std::gcd(work.sequences, 16));
  const auto count = static_cast<int>(parts.size());
  const cv::Ptr<HMM> source = work.model(1);
  cv::parallel_for_({0, count}, [&](const cv::Range& range) {
    for (int i = range.start; i < range.end; ++i)
      parts[i] = test::observationsFrom(*source, work.lengths(work.sequences / count), 1 + i);
  });
  kept.first = work.name;
  cv::vconcat(parts, kept.second);
  cv::RNG rng(1);
  for (auto left = static_cast<size_t>(work.missing * static_cast<double>(kept.second.total()));
       left > 0; --left)
    kept.second.at<float>(rng.uniform(0, kept.second.rows), rng.uniform(0, kept.second.cols)) = NAN;
  return kept.second;
}

void run(benchmark::State& state, Stream& stream, const Workload& work, int sequences,
         Input input) {
  const cv::Mat host = observationsOf(work).rowRange(0, sequences * work.length);
  const GpuMat device = input == Input::Device ? GpuMat(host, stream) : GpuMat();
  const std::vector<int> lengths = work.lengths(sequences);
  const cv::Ptr<HMM> model = work.model(2);
  test::setIterations(*model, 1);
  if (input == Input::Streamed) model->setMemoryBudget(size_t{256} << 20);
  std::vector<double> history;
  GpuMat path;
  measureByClock(state, [&] {
    const cv::_InputArray frames = device.empty() ? cv::_InputArray(host) : device;
    if (work.work == Work::Train) history.push_back(model->fit(frames, lengths, stream)[0]);
    if (work.work == Work::Decode) model->decode(frames, lengths, path, cv::noArray(), stream);
    if (work.work == Work::Score) model->score(frames, lengths, cv::noArray(), stream);
  });
  check(history.empty() || history.back() > history.front(), "the likelihood did not rise");
  const auto scoreOn = [&](Stream& queue) {
    const cv::Mat first = host.rowRange(0, std::min(work.length, 20000));
    cv::Mat states;
    return work.work == Work::Decode
               ? model->decode(first, cv::noArray(), states, cv::noArray(), queue)
               : model->score(first, cv::noArray(), cv::noArray(), queue);
  };
  Stream cpu(Backend::CPU);
  check(std::abs(scoreOn(stream) / scoreOn(cpu) - 1) < 1e-5,
        "the score differs from double precision");
  const auto perSecond = benchmark::Counter::kIsIterationInvariantRate;
  state.counters["frames"] = {1.0 * host.rows, perSecond};
  state.counters["FLOP"] = {host.rows * work.flopPerFrame(), perSecond};
}

void addGpuWorkload(const std::string& name, const Workload& work, Input input = Input::Device) {
  addOnGpu("hmm/" + name, [=](benchmark::State& state, Stream& stream) {
    run(state, stream, work, work.sequences, input);
  });
}

void addWorkload(const Workload& work) {
  addOnBackends("hmm/" + work.name, [=](benchmark::State& state, Stream& stream) {
    run(state, stream, work, work.sequences, Input::Device);
  });
  addGpuWorkload(work.name + "-host", work, Input::Host);
  // On a part of the sequences; compare the frames per second.
  add("hmm/" + work.name + "/one-thread", [=](benchmark::State& state) {
    Stream stream(Backend::CPU);
    const int threads = cv::getNumThreads();
    cv::setNumThreads(1);
    run(state, stream, work, std::max(1, work.sequences / 128), Input::Device);
    cv::setNumThreads(threads);
  });
}

void addSweeps() {
  const auto addOne = [](const char* kind, int size, const test::HmmShape& shape, int sequences,
                         int length, Work work = Work::Train) {
    const std::string name = cv::format("sweep/%s/%d", kind, size);
    addGpuWorkload(name, {name, shape, sequences, length, work});
  };
  for (const int states : {4, 8, 9, 16, 32, 33, 64, 65, 128, 129, 256, 257, 384, 512}) {
    addOne("categorical", states, {Emission::Categorical, states, 64}, 1024, 1000);
    addOne("decode", states, {Emission::Categorical, states, 64}, 1024, 1000, Work::Decode);
    addOne("long", states, {Emission::Diagonal, states, 4}, 1, 250000);
  }
  for (const int features : {4, 7, 8, 16, 24, 25, 40, 41, 64, 80, 128}) {
    addOne("gmm", features, {Emission::Diagonal, 32, features, 8}, 2048, 500);
    addOne("full", features, {Emission::Full, 32, features}, 2048, 500);
  }
}

// One long sequence whose states are hard to tell apart, so that the chain forgets slowly.
void addSticky() {
  const auto addOne = [](const std::string& name, int states, Work work, double stay = 0.999) {
    addGpuWorkload(
        name, {name, {Emission::Diagonal, states, 4, 1, 0, 0.03}, 1, 200000, work, false, 0, stay});
  };
  for (const int states : {8, 9, 24, 64, 128, 180, 256}) {
    addOne("sticky-" + std::to_string(states), states, Work::Score);
    addOne("decode-sticky-" + std::to_string(states), states, Work::Decode);
  }
  addOne("stickier-128", 128, Work::Score, 0.999999);
  addOne("decode-stickier-256", 256, Work::Decode, 0.999999);
  addOnBackends("hmm/start", [](benchmark::State& state, Stream& stream) {
    const Workload work{
        "start", {Emission::Diagonal, 4, 4, 1, 0, 0.03}, 1, 800000, Work::Train, false, 0, 0.999};
    const GpuMat frames(observationsOf(work), stream);
    cv::Ptr<HMM> model;
    measureByClock(state, [&] {
      model = HMM::create(4);
      model->initialize(frames, cv::noArray(), stream);
    });
    const double truth = work.model(1)->score(frames, cv::noArray(), cv::noArray(), stream);
    check(model->score(frames, cv::noArray(), cv::noArray(), stream) > 1.05 * truth,
          "the start is poor");
  });
}

// Whole calls from the host, with the first parameters.
void addManyModels() {
  addOnBackends("hmm/select-64", [](benchmark::State& state, Stream& stream) {
    const Workload work{"select", {Emission::Diagonal, 4, 2}, 1, 5000, Work::Train, true};
    const cv::Ptr<HMM> model = HMM::create(1);
    test::setIterations(*model, 100);
    std::vector<HMM::Fit> fits;
    measureByClock(state, [&] {
      fits = model->select(observationsOf(work), cv::noArray(), {2, 3, 4, 5}, 16,
                           HMM::Criterion::Bic, stream);
    });
    check(fits[0].model->getStates() == 4, "another number of states was chosen");
  });
  addOnBackends("hmm/score-each-100", [](benchmark::State& state, Stream& stream) {
    const Workload work{"words", {Emission::Diagonal, 8, 13, 4, 2}, 100, 100};
    std::vector<cv::Ptr<HMM>> models;
    for (int seed = 1; seed <= 100; ++seed) models.push_back(work.model(seed));
    cv::Mat scores;
    measureByClock(state, [&] {
      HMM::scoreEach(models, observationsOf(work), work.lengths(100), scores, stream);
    });
    cv::Point best;
    cv::minMaxLoc(scores.row(99), nullptr, nullptr, nullptr, &best);
    check(best.x == 0, "another model scores best");
  });
}

void addAll() {
  const Workload gmm{"gmm", {Emission::Diagonal, 32, 39, 8}, 4096, 500};
  const test::HmmShape separated{Emission::Diagonal, 32, 39, 8, 0, 30};
  const test::HmmShape categorical{Emission::Categorical, 256, 64};
  addWorkload(gmm);
  addGpuWorkload("gmm-streamed", gmm, Input::Streamed);
  addWorkload({"categorical", categorical, 1024, 1000});
  addWorkload({"banded", {Emission::Categorical, 256, 64, 1, 2}, 1024, 1000});
  addWorkload({"long", {Emission::Diagonal, 8, 4}, 1, 1000000});
  for (const Workload& work : std::vector<Workload>{
           {"gmm-80", {Emission::Diagonal, 32, 80, 8}, 4096, 500},
           {"gmm-separated", separated, 4096, 500},
           {"gmm-converged", separated, 4096, 500, Work::Train, true},
           {"gmm-converged-score", separated, 4096, 500, Work::Score, true},
           {"gmm-missing", gmm.shape, 4096, 500, Work::Train, false, 0.1},
           {"full", {Emission::Full, 32, 39}, 4096, 500},
           {"full-missing", {Emission::Full, 8, 6}, 4096, 500, Work::Train, false, 0.1},
           {"full-one-missing", {Emission::Full, 32, 39}, 4096, 500, Work::Train, false, 2e-8},
           {"categorical-512", {Emission::Categorical, 512, 64}, 1024, 1000},
           {"categorical-converged", categorical, 1024, 1000, Work::Train, true},
           {"categorical-converged-score", categorical, 1024, 1000, Work::Score, true},
           {"decode-256", categorical, 1024, 1000, Work::Decode},
           {"long-64", {Emission::Diagonal, 64, 4}, 1, 1000000},
           {"long-64-converged",
            {Emission::Diagonal, 64, 4, 1, 0, 3},
            1,
            1000000,
            Work::Train,
            true}}) {
    addGpuWorkload(work.name, work);
    addGpuWorkload(work.name + "-host", work, Input::Host);
  }
  addSticky();
  addManyModels();
  addSweeps();
}

}  // namespace
}  // namespace annex::perf

int main(int argc, char** argv) {
  annex::perf::addAll();
  return annex::perf::runBenchmarks(argc, argv);
}
