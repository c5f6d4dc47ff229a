// Each of a worker's threads has a channel, on which rank 0 asks and the worker's rank answers.
// Before it answers a task, that rank asks for the features that it lacks.
#include <thread>

#include <annex/detail/error.hpp>

#include "workers/message.hpp"
#include "workers/worker.hpp"

namespace annex::collection {
namespace {

// The first byte of a message.
enum class Kind : char { Extract, Match, Fetch, Answer, Failure, Stop };

struct Received {
  Kind kind() const { return static_cast<Kind>(message[0]); }

  template <typename... Values>
  void read(Values&... values) {
    Kind first{};
    Archive<true>{message}(first, values...);
  }

  template <typename T>
  T as() {
    T value{};
    read(value);
    return value;
  }

  std::string message;
};

struct Channel {
  template <typename... Values>
  void send(Kind kind, const Values&... values) const {
    std::string message;
    Archive<false>{message}(kind, values...);
    ranks.send(peer, number, message);
  }

  Received receive() const {
    Received received{ranks.receive(peer, number)};
    if (received.kind() == Kind::Failure)
      detail::raise(detail::Failure::Gpu,
                    detail::concat("rank ", peer, ": ", received.as<std::string>()));
    return received;
  }

  // Sends what `make` returns, or why it failed.
  template <typename Make>
  void answer(Make make) const {
    try {
      send(Kind::Answer, make());
    } catch (const cv::Exception& error) {
      send(Kind::Failure, std::string(error.err));
    } catch (const std::exception& error) {
      send(Kind::Failure, std::string(error.what()));
    }
  }

  detail::Ranks& ranks;
  int peer;
  int number;
};

int channelsOf(const Capacity& capacity) {
  return std::max(capacity.extractingThreads, capacity.matchingThreads);
}

class RemoteWorker final : public Worker {
 public:
  RemoteWorker(detail::Ranks& ranks, int rank)
      : ranks_(ranks), rank_(rank), capacity_(channel(0).receive().as<Capacity>()) {}
  ~RemoteWorker() override {
    // After a failure a channel may be in the middle of a task, and Ranks::finish() ends it.
    if (std::uncaught_exceptions() > 0) return;
    for (int i = 0; i < channelsOf(capacity_); ++i)
      ranks_.send(rank_, i, std::string(1, static_cast<char>(Kind::Stop)));
  }

  Capacity capacity() const override { return capacity_; }

  Extraction extract(int thread, const Photo& photo, uint64_t jpegBytes) override {
    channel(thread).send(Kind::Extract, photo, jpegBytes);
    return channel(thread).receive().as<Extraction>();
  }

  std::vector<PairResult> match(int thread, const MatchTask& task,
                                const FeatureSource& source) override {
    const Channel line = channel(thread);
    line.send(Kind::Match, task);
    for (;;) {
      Received received = line.receive();
      if (received.kind() != Kind::Fetch) return received.as<std::vector<PairResult>>();
      line.answer([&] { return source(received.as<Image>()); });
    }
  }

 private:
  Channel channel(int number) const { return {ranks_, rank_, number}; }

  detail::Ranks& ranks_;
  int rank_;
  Capacity capacity_;
};

void serveChannel(const Channel& line, Worker& worker) {
  const FeatureSource fetch = [&](const Image& image) {
    line.send(Kind::Fetch, image);
    return line.receive().as<Features>();
  };
  for (Received request = line.receive(); request.kind() != Kind::Stop; request = line.receive()) {
    if (request.kind() == Kind::Match) {
      line.answer([&] { return worker.match(line.number, request.as<MatchTask>(), fetch); });
      continue;
    }
    Photo photo;
    uint64_t jpegBytes = 0;
    request.read(photo, jpegBytes);
    line.answer([&] { return worker.extract(line.number, photo, jpegBytes); });
  }
}

}  // namespace

std::unique_ptr<Worker> makeRemoteWorker(detail::Ranks& ranks, int rank) {
  return std::make_unique<RemoteWorker>(ranks, rank);
}

void serve(detail::Ranks& ranks, Worker& worker) {
  const Capacity capacity = worker.capacity();
  Channel{ranks, 0, 0}.send(Kind::Answer, capacity);
  std::vector<std::thread> threads(channelsOf(capacity));
  for (int i = 0; i < channelsOf(capacity); ++i)
    threads[i] = std::thread(serveChannel, Channel{ranks, 0, i}, std::ref(worker));
  for (std::thread& thread : threads) thread.join();
}

}  // namespace annex::collection
