#include "cuda/hardware_jpeg.hpp"

#include <array>
#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <optional>
#include <thread>
#include <unordered_set>

#include <nvjpeg.h>

#include <annex/detail/arrays.hpp>
#include <annex/detail/cuda/runtime.hpp>
#include <annex/detail/dynamic_library.hpp>
#include <annex/detail/error.hpp>

namespace annex::collection {

struct Request {
  std::string_view file;
  cv::Size size;
  std::promise<GpuMat> pixels;

  const unsigned char* bytes() const { return reinterpret_cast<const unsigned char*>(file.data()); }
};

namespace {

template <typename T>
using Owned = std::unique_ptr<T, nvjpegStatus_t (*)(T*)>;

#define ANNEX_NVJPEG(name) ANNEX_FUNCTION_OF(library_, name)

// Its device must be current.
class Decoder {
 public:
  // The width, height and chroma subsampling, which all files of a batch must share.
  using Kind = std::array<int, 3>;

  explicit Decoder(int device) : stream_(Backend::CUDA, device) {
    nvjpegHandle_t handle = nullptr;
    check(ANNEX_NVJPEG(nvjpegCreateEx)(NVJPEG_BACKEND_HARDWARE, nullptr, nullptr, 0, &handle));
    handle_.reset(handle);
    nvjpegJpegStream_t header = nullptr;
    check(ANNEX_NVJPEG(nvjpegJpegStreamCreate)(handle, &header));
    header_.reset(header);
  }

  // Nothing if the CPU must decode the file.
  std::optional<Kind> kindOf(const Request& request) {
    constexpr size_t kMostKinds = 8;
    int refusal = 1;
    nvjpegChromaSubsampling_t sampling{};
    if (ANNEX_NVJPEG(nvjpegJpegStreamParseHeader)(handle_.get(), request.bytes(),
                                                  request.file.size(),
                                                  header_.get()) != NVJPEG_STATUS_SUCCESS ||
        ANNEX_NVJPEG(nvjpegDecodeBatchedSupported)(handle_.get(), header_.get(), &refusal) !=
            NVJPEG_STATUS_SUCCESS ||
        refusal != 0 ||
        ANNEX_NVJPEG(nvjpegJpegStreamGetChromaSubsampling)(header_.get(), &sampling) !=
            NVJPEG_STATUS_SUCCESS)
      return std::nullopt;
    const Kind kind{request.size.width, request.size.height, sampling};
    return states_.size() < kMostKinds || states_.count(kind) > 0 ? std::optional(kind)
                                                                  : std::nullopt;
  }

  // An image is empty if it may be damaged, and all are if the batch fails.
  std::vector<GpuMat> decode(const std::vector<Request>& batch, const Kind& kind) {
    nvjpegJpegState* state = stateFor(kind);
    std::vector<GpuMat> images;
    std::vector<const unsigned char*> files;
    std::vector<size_t> lengths;
    std::vector<nvjpegImage_t> planes;
    for (const Request& request : batch) {
      const GpuMat& image = images.emplace_back(request.size, CV_8U, stream_);
      files.push_back(request.bytes());
      lengths.push_back(request.file.size());
      planes.push_back({{image.data}, {image.step}});
    }
    const bool succeeded =
        ANNEX_NVJPEG(nvjpegDecodeBatchedInitialize)(handle_.get(), state,
                                                    static_cast<int>(batch.size()), 1,
                                                    NVJPEG_OUTPUT_Y) == NVJPEG_STATUS_SUCCESS &&
        ANNEX_NVJPEG(nvjpegDecodeBatched)(
            handle_.get(), state, files.data(), lengths.data(), planes.data(),
            static_cast<cudaStream_t>(stream_.cudaPtr())) == NVJPEG_STATUS_SUCCESS;
    stream_.waitForCompletion();
    for (GpuMat& image : images) {
      if (succeeded && mayBeUnfinished(image)) image.release();
    }
    if (succeeded) return images;
    // After a failure, a state can refuse all later batches.
    states_.erase(kind);
    return std::vector<GpuMat>(batch.size());
  }

 private:
  // Where a file's data end too soon, nvJPEG reports nothing and leaves what its planes held:
  // zeros, or an earlier image. So the CPU must look at an image whose end is flat or has been seen
  // before.
  bool mayBeUnfinished(const GpuMat& image) {
    constexpr int kPixels = 32;
    cv::Mat row;
    image({std::max(image.cols - kPixels, 0), image.rows - 1, std::min(image.cols, kPixels), 1})
        .download(row, stream_);
    const std::string end(row.ptr<char>(), row.cols);
    return end.find_first_not_of(end[0]) == std::string::npos || !ends_.insert(end).second;
  }

  static void check(nvjpegStatus_t status) {
    if (status == NVJPEG_STATUS_SUCCESS) return;
    detail::raise(detail::Failure::NoGpu,
                  status == NVJPEG_STATUS_ARCH_MISMATCH
                      ? "this GPU has no JPEG decoder"
                      : detail::concat("nvJPEG could not start (status ", status, ")"));
  }

  // Each kind has planes of its own, so what an unfinished image is left with ends as an earlier
  // image did.
  nvjpegJpegState* stateFor(const Kind& kind) {
    if (const auto found = states_.find(kind); found != states_.end()) return found->second.get();
    nvjpegJpegState_t state = nullptr;
    check(ANNEX_NVJPEG(nvjpegJpegStateCreate)(handle_.get(), &state));
    states_.emplace(kind, Owned<nvjpegJpegState>(state, ANNEX_NVJPEG(nvjpegJpegStateDestroy)));
    return state;
  }

  detail::DynamicLibrary library_{detail::concat("libnvjpeg.so.", NVJPEG_VER_MAJOR),
                                  "decoding JPEG on the GPU", ANNEX_NVJPEG_LIBRARY_DIR};
  Stream stream_;
  std::unordered_set<std::string> ends_;
  Owned<nvjpegHandle> handle_{nullptr, ANNEX_NVJPEG(nvjpegDestroy)};
  Owned<nvjpegJpegStream> header_{nullptr, ANNEX_NVJPEG(nvjpegJpegStreamDestroy)};
  std::map<Kind, Owned<nvjpegJpegState>> states_;
};

#undef ANNEX_NVJPEG

}  // namespace

class HardwareJpeg::Service {
 public:
  Service(int device, size_t budget)
      : budget_(budget), thread_([this, device] { serve(device); }) {}
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service() {
    moveTo(Phase::Ended);
    thread_.join();
  }

  enum class Phase { Starting, Running, Ended };

  // Whatever still waits gets no pixels.
  void moveTo(Phase phase, const std::exception_ptr& failure = nullptr) {
    const std::scoped_lock lock(mutex_);
    phase_ = std::max(phase_, phase);
    if (failure) failure_ = failure;
    for (; !waiting_.empty(); waiting_.pop_front()) waiting_.front().pixels.set_value({});
    changed_.notify_all();
  }

  void requireStarted() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return phase_ != Phase::Starting; });
    if (failure_) std::rethrow_exception(failure_);
  }

  GpuMat decode(std::string_view file, cv::Size size) {
    std::unique_lock lock(mutex_);
    if (phase_ != Phase::Running) return {};
    std::future<GpuMat> pixels = waiting_.emplace_back(Request{file, size, {}}).pixels.get_future();
    changed_.notify_all();
    lock.unlock();
    return pixels.get();
  }

 private:
  void serve(int device) {
    std::vector<Request> batch;
    try {
      const detail::DeviceScope scope(device);
      Decoder decoder(device);
      moveTo(Phase::Running);
      for (Decoder::Kind kind{}; fill(batch, kind, decoder); batch.clear()) {
        if (batch.empty()) continue;
        std::vector<GpuMat> images = decoder.decode(batch, kind);
        for (size_t i = 0; i < batch.size(); ++i) batch[i].pixels.set_value(std::move(images[i]));
      }
    } catch (...) {
      for (Request& request : batch) request.pixels.set_value({});
      moveTo(Phase::Ended, std::current_exception());
    }
  }

  // Returns false at the end.
  bool fill(std::vector<Request>& batch, Decoder::Kind& kind, Decoder& decoder) {
    constexpr size_t kBytesPerPixel = 3;  // nvJPEG's own planes
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !waiting_.empty() || phase_ == Phase::Ended; });
    for (size_t bytes = 0; !waiting_.empty() && bytes < budget_; waiting_.pop_front()) {
      Request& request = waiting_.front();
      if (const std::optional<Decoder::Kind> own = decoder.kindOf(request)) {
        if (!batch.empty() && *own != kind) break;
        kind = *own;
        bytes += kBytesPerPixel * request.size.area();
        batch.push_back(std::move(request));
      } else {
        request.pixels.set_value({});
      }
    }
    return phase_ != Phase::Ended;
  }

  size_t budget_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Phase phase_ = Phase::Starting;
  std::exception_ptr failure_;
  std::deque<Request> waiting_;
  std::thread thread_;
};

HardwareJpeg::HardwareJpeg(int device, size_t budget)
    : service_(std::make_unique<Service>(device, budget)) {}
HardwareJpeg::~HardwareJpeg() = default;

void HardwareJpeg::requireStarted() { service_->requireStarted(); }
GpuMat HardwareJpeg::decode(std::string_view file, cv::Size size) {
  return service_->decode(file, size);
}
void HardwareJpeg::stop() { service_->moveTo(Service::Phase::Ended); }

}  // namespace annex::collection
