#include <chrono>
#include <climits>
#include <map>

#include <annex/detail/files.hpp>
#include <annex/detail/storage.hpp>

#include "arguments.hpp"

#ifdef ANNEX_WITH_CUDA
#include <annex/detail/cuda/runtime.hpp>
#endif

namespace annex {
namespace linalg {
namespace {

using detail::require;
using Method = CholeskyOptions::Method;
using Trial = CholeskyTuner::Trial;

constexpr const char* kOwner = "CholeskyTuner";
constexpr int kFormatVersion = 1;

struct Key {
  std::string device;
  int bits = 0;
  int order = 0;
  int batch = 0;

  bool operator<(const Key& other) const {
    return std::tie(device, bits, order, batch) <
           std::tie(other.device, other.bits, other.order, other.batch);
  }
};

Key checked(Key key) {
  require(key.bits == 32 || key.bits == 64, kOwner, ": bits is ", key.bits,
          " but must be 32 or 64");
  detail::requireRange(kOwner, "order", key.order, 1, INT_MAX);
  const int mostMatrices = INT_MAX / key.order;
  detail::requireRange(kOwner, "batch", key.batch, 1, mostMatrices);
  return key;
}

Key keyOf(int order, int type, int batch, const Stream& stream) {
  requireFloating(type, "CholeskyTuner: type");
  return checked({stream.deviceInfo().name, type == CV_32F ? 32 : 64, order, batch});
}

std::vector<CholeskyOptions> candidates([[maybe_unused]] const Key& key,
                                        [[maybe_unused]] const Stream& stream) {
  std::vector<CholeskyOptions> list(1);
#ifdef ANNEX_WITH_CUDA
  if (stream.backend() != Backend::CUDA) return list;
  const detail::DeviceScope scope(stream.device());
  list.push_back({Method::CuSolver});
  if (key.bits == 32) list.push_back({Method::PlainFloat});
  for (const int tile : {32, 64, 96, 128}) {
    if (tile >= key.order + 32 || !cudaTileFits(tile, key.bits == 64)) continue;
    for (const int threads : {32, 64, 128, 256, 512}) {
      for (const int quarters : {1, 2, 4, 8, 16, 32})
        list.push_back(
            {Method::Own, detail::divUp(quarters * detail::multiprocessors(), 4), threads, tile});
    }
  }
#endif
  return list;
}

// Random matrices with dense factors. Apart from zeros, the values do not affect the time.
GpuMat testMatrices(const Key& key, int type, Stream& stream) {
  GpuMat matrices(key.order * key.batch, key.order, type, stream);
  cv::Mat one(key.order, key.order, type);
  cv::RNG(1).fill(one, cv::RNG::UNIFORM, -1, 1);
  one.diag() = key.order;
  matrices.rowRange(0, key.order).upload(one, stream);
  for (int done = key.order, more = 0; done < matrices.rows; done += more) {
    more = std::min(done, matrices.rows - done);
    GpuMat next = matrices.rowRange(done, done + more);
    matrices.rowRange(0, more).copyTo(next, stream);
  }
  return matrices;
}

// The shortest time of up to six runs, of which the first warms up. A setting that takes at least
// twice as long as `best` gets only two runs.
double millisecondsOf(const std::function<void()>& call, double best) {
  double least = HUGE_VAL;
  for (int run = 0; run < 6 && (run < 2 || least < 2 * best); ++run) {
    const auto start = std::chrono::steady_clock::now();
    call();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    least = std::min(least, time.count());
  }
  return least;
}

template <typename AnyKey, typename AnyTrial, typename Visit>
void forNumbers(AnyKey& key, AnyTrial& trial, Visit visit) {
  visit("bits", key.bits);
  visit("order", key.order);
  visit("batch", key.batch);
  visit("method", trial.options.method);
  visit("blocks", trial.options.blocks);
  visit("threads", trial.options.threads);
  visit("tile", trial.options.tile);
  visit("milliseconds", trial.milliseconds);
}

class Tuner final : public CholeskyTuner {
 public:
  std::vector<Trial> tune(int order, int type, int batch, Stream& stream) override {
    const Key key = keyOf(order, type, batch, stream);
    const GpuMat matrices = testMatrices(key, type, stream);
    const std::vector<CholeskyOptions> list = candidates(key, stream);
    GpuMat factors;
    GpuMat status;
    std::vector<Trial> trials;
    double least = HUGE_VAL;
    for (const CholeskyOptions& options : list) {
      const auto call = [&] {
        cholesky(matrices, factors, status, options, stream);
        stream.waitForCompletion();
      };
      trials.push_back({options, millisecondsOf(call, least)});
      least = std::min(least, trials.back().milliseconds);
      if (progress_ && !progress_({static_cast<int64_t>(trials.size()),
                                   static_cast<int64_t>(list.size()), least}))
        break;
    }
    std::sort(trials.begin(), trials.end(),
              [](const Trial& a, const Trial& b) { return a.milliseconds < b.milliseconds; });
    winners_[key] = trials[0];
    return trials;
  }

  CholeskyOptions best(int order, int type, int batch, Stream& stream) const override {
    const Key wanted = keyOf(order, type, batch, stream);
    const auto ratio = [](int a, int b) { return 1.0 * std::max(a, b) / std::min(a, b); };
    CholeskyOptions nearest;
    double least = 1.25;
    for (const auto& [key, trial] : winners_) {
      const double distance = std::max(ratio(key.order, order), ratio(key.batch, batch));
      if (key.device != wanted.device || key.bits != wanted.bits || distance > least) continue;
      least = distance;
      nearest = trial.options;
    }
    return nearest;
  }

  void setProgressCallback(ProgressCallback callback) override { progress_ = std::move(callback); }

  cv::String getDefaultName() const override { return "annex_CholeskyTuner"; }
  bool empty() const override { return winners_.empty(); }
  void clear() override { winners_.clear(); }
  void save(const cv::String& path) const override { detail::saveAlgorithm(*this, path); }

  void write(cv::FileStorage& storage) const override {
    if (!storage.isOpened()) return;
    storage << "formatVersion" << kFormatVersion << "count" << static_cast<int>(winners_.size())
            << "entries" << "[";
    for (const auto& [key, trial] : winners_) {
      storage << "{" << "device" << key.device;
      forNumbers(key, trial,
                 [&](const char* name, auto value) { detail::writeSetting(storage, name, value); });
      storage << "}";
    }
    storage << "]";
  }

  void read(const cv::FileNode& map) override {
    require(map.isMap(), kOwner, ": the stored tuning is not a map");
    detail::requireFormatUpTo(map, kOwner, kFormatVersion);
    int count = -1;
    detail::readSetting(map, kOwner, "count", count);
    const cv::FileNode entries = map["entries"];
    require(count == 0 || (entries.isSeq() && entries.size() == static_cast<size_t>(count)), kOwner,
            ": the stored entries are not as many as count says");
    std::map<Key, Trial> stored;
    int index = 0;
    for (const cv::FileNode entry : entries) {
      require(entry.isMap() && entry["device"].isString(), kOwner, ": entry ", index,
              " has no device");
      Key key{entry["device"].string()};
      Trial trial;
      forNumbers(key, trial, [&](const char* name, auto& value) {
        require(!entry[name].empty(), kOwner, ": entry ", index, " has no ", name);
        detail::readSetting(entry, kOwner, name, value);
      });
      requireValid(trial.options);
      stored[checked(key)] = trial;
      ++index;
    }
    winners_ = std::move(stored);
  }

 private:
  std::map<Key, Trial> winners_;
  ProgressCallback progress_;
};

}  // namespace
}  // namespace linalg

cv::Ptr<CholeskyTuner> CholeskyTuner::create() { return cv::makePtr<linalg::Tuner>(); }

cv::Ptr<CholeskyTuner> CholeskyTuner::load(const std::string& path) {
  cv::Ptr<CholeskyTuner> tuner = create();
  detail::loadAlgorithm(*tuner, path);
  return tuner;
}

}  // namespace annex
