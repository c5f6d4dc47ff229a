// Spreads training over MPI ranks. Each counts in its own sequences, the counts are added up, and
// all make the same update.
#include <numeric>

#include <mpi.h>

#include <annex/hmm_gpu.hpp>

#include "annex_hmm/model_file.hpp"
#include "annex_hmm/training_options.hpp"
#include "common/program.hpp"

namespace annex::apps {
namespace {

void addOverRanks(double* values, size_t count) {
  MPI_Allreduce(MPI_IN_PLACE, values, static_cast<int>(count), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

void train(const TrainingOptions& options) {
  constexpr int kDefaultIterations = 20;
  const int iterations = options.iterations.value_or(kDefaultIterations);
  if (options.states.size() > 1) throw std::runtime_error("--states must be one number here");
  int rank = 0;
  int ranks = 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  Stream stream(getDefaultBackend(), rank % std::max(getCudaEnabledDeviceCount(), 1));

  // The same data and seed give every rank the same start.
  const Sequences all = options.readData();
  const cv::Ptr<HMM> model = options.createModel(all.schema);
  model->initialize(all.observations, all.lengths, stream);

  const auto shareOf = [&](int index) {
    return all.lengths.begin() + static_cast<ptrdiff_t>(all.lengths.size()) * index / ranks;
  };
  const auto rowOf = [&](int index) {
    return std::accumulate(all.lengths.begin(), shareOf(index), 0);
  };
  const std::vector<int> lengths(shareOf(rank), shareOf(rank + 1));
  const cv::Mat observations = all.observations.rowRange(rowOf(rank), rowOf(rank + 1));

  for (int iteration = 1; iteration <= iterations; ++iteration) {
    HMM::Statistics sum = model->expect(observations, lengths, stream);
    addOverRanks(&sum.logLikelihood, 1);
    for (cv::Mat counts :
         {sum.start, sum.transitions, sum.symbols, sum.weights, sum.sums, sum.squares}) {
      if (!counts.empty()) addOverRanks(counts.ptr<double>(), counts.total());
    }
    model->maximize(sum);
    if (rank == 0) showIteration(iteration, iterations, sum.logLikelihood);
  }
  if (rank == 0) ModelFile{model, all.schema}.save(options.output);
}

}  // namespace
}  // namespace annex::apps

int main(int argc, char** argv) {
  using namespace annex::apps;
  MPI_Init(&argc, &argv);
  TrainingOptions options;
  const int status = runProgram(
      "annex_hmm_mpi", "Trains a hidden Markov model on several MPI ranks", argc, argv,
      [&](CLI::App& app) { options.declare(app); },
      [&] {
        train(options);
        return 0;
      });
  // The other ranks would wait for this one for ever.
  if (status != 0) MPI_Abort(MPI_COMM_WORLD, status);
  MPI_Finalize();
  return 0;
}
