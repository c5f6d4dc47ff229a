#include "mpi/ranks.hpp"

#include <chrono>
#include <mutex>
#include <thread>

#include <mpi.h>

namespace annex::apps {
namespace {

// A channel is a tag. MPI's own waiting would keep a core busy for each channel, so a thread polls
// instead, and sleeps in between.
class MpiRanks final : public detail::Ranks {
 public:
  MpiRanks() {
    MPI_Comm_size(MPI_COMM_WORLD, &count_);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &localRank_);
    MPI_Comm_free(&machine);
  }

  int count() const override { return count_; }
  int rank() const override { return rank_; }
  int localRank() const override { return localRank_; }

  void send(int to, int channel, const std::string& message) override {
    MPI_Request request = MPI_REQUEST_NULL;
    {
      const std::scoped_lock lock(mutex_);
      MPI_Isend(message.data(), static_cast<int>(message.size()), MPI_BYTE, to, channel,
                MPI_COMM_WORLD, &request);
    }
    await(request);
  }

  std::string receive(int from, int channel) override {
    MPI_Status status;
    poll([&](int* arrived) { MPI_Iprobe(from, channel, MPI_COMM_WORLD, arrived, &status); });
    std::string message;
    MPI_Request request = MPI_REQUEST_NULL;
    {
      const std::scoped_lock lock(mutex_);
      int bytes = 0;
      MPI_Get_count(&status, MPI_BYTE, &bytes);
      message.resize(bytes);
      MPI_Irecv(message.data(), bytes, MPI_BYTE, from, channel, MPI_COMM_WORLD, &request);
    }
    await(request);
    return message;
  }

  void finish(int status) override {
    if (status != 0) MPI_Abort(MPI_COMM_WORLD, status);
    MPI_Finalize();
  }

 private:
  // Sleeps for an eighth of the time that it has waited, and at most a few milliseconds.
  template <typename Test>
  void poll(Test test) {
    using Clock = std::chrono::steady_clock;
    constexpr Clock::duration kLongestSleep = std::chrono::milliseconds(4);
    for (const Clock::time_point start = Clock::now();;) {
      int done = 0;
      {
        const std::scoped_lock lock(mutex_);
        test(&done);
      }
      if (done != 0) return;
      std::this_thread::sleep_for(std::min((Clock::now() - start) / 8, kLongestSleep));
    }
  }

  void await(MPI_Request& request) {
    poll([&](int* done) { MPI_Test(&request, done, MPI_STATUS_IGNORE); });
  }

  int count_ = 1;
  int rank_ = 0;
  int localRank_ = 0;
  std::mutex mutex_;
};

}  // namespace
}  // namespace annex::apps

void annexStartRanks(std::unique_ptr<annex::detail::Ranks>& ranks) {
  int level = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level);
  if (level >= MPI_THREAD_SERIALIZED) ranks = std::make_unique<annex::apps::MpiRanks>();
}
