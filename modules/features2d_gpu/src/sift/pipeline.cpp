#include <algorithm>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>
#include <annex/detail/pool.hpp>
#include <annex/detail/sequencer.hpp>
#include <annex/detail/storage.hpp>
#include <annex/features2d_gpu.hpp>

#include "sift/extractor.hpp"

namespace annex {
namespace {

constexpr int kPipelineFormatVersion = 1;
constexpr int kMaxThreads = 256;
constexpr int kMaxDefaultThreads = 16;
// One frame uploading, one downloading and two computing keep a GPU full. Each costs a work space.
constexpr int kGpuLanes = 4;

// A pool of extractors, called lanes. A worker thread borrows one for each frame.
class Lanes {
 public:
  // They run on the back end and device of `like`.
  Lanes(const sift::Params& params, int threads, const Stream& like)
      // The CPU back end spreads each frame over the cores by itself.
      : params_(params),
        pool_(like.backend() == Backend::CUDA ? std::min(threads, kGpuLanes) : 1,
              [backend = like.backend(), device = like.device()] {
                return std::make_unique<Lane>(Lane{Stream(backend, device), {}});
              }) {}

  void extract(const cv::Mat& image, FrameFeatures& frame) {
    for (;;) {
      detail::Pool<Lane>::Loan lane = pool_.borrow();
      try {
        return lane->extractor.detectAndCompute(params_, image, cv::noArray(), frame.keypoints,
                                                frame.descriptors, lane->stream);
      } catch (const cv::Exception& error) {
        // Large images may not fit in every lane at once.
        if (error.code != cv::Error::StsNoMem || !lane.giveUp()) throw;
      }
    }
  }

 private:
  struct Lane {
    Stream stream;
    sift::Extractor extractor;
  };

  sift::Params params_;
  detail::Pool<Lane> pool_;
};

using Sequencer = detail::Sequencer<FrameFeatures>;

class PipelineImpl final : public SiftPipeline {
 public:
  PipelineImpl(const SIFT& sift, int threads) { adopt(sift::paramsOf(sift), threads); }

  using SiftPipeline::write;

  cv::String getDefaultName() const override { return "annex_SiftPipeline"; }
  void save(const cv::String& path) const override {
    detail::saveUnderAnyName(*this, getDefaultName(), path);
  }

  void write(cv::FileStorage& storage) const override {
    if (!storage.isOpened()) return;
    storage << "formatVersion" << kPipelineFormatVersion << "threads" << askedThreads_ << "sift"
            << "{";
    sift::siftWith(params_)->write(storage);
    storage << "}";
  }

  void read(const cv::FileNode& node) override {
    detail::requireFormatUpTo(node, "SiftPipeline", kPipelineFormatVersion);
    int threads = askedThreads_;
    detail::readSetting(node, "SiftPipeline", "threads", threads);
    const cv::Ptr<SIFT> sift = sift::siftWith(params_);
    if (!node["sift"].empty()) sift->read(node["sift"]);
    adopt(sift::paramsOf(*sift), threads);
  }

  void runCollection(size_t count, const std::function<cv::Mat(size_t)>& load,
                     const Sink& sink) override {
    Sequencer sequencer(2 * static_cast<size_t>(threads_));
    sequencer.endAt(count);
    run(sequencer, sink, [&] {
      while (const std::optional<size_t> index = sequencer.claim()) {
        process(sequencer, *index, [&] { return load(*index); });
      }
    });
  }

  void runSequence(const std::function<bool(cv::Mat&)>& read, const Sink& sink) override {
    Sequencer sequencer(2 * static_cast<size_t>(threads_));
    std::mutex reading;
    run(sequencer, sink, [&] {
      for (;;) {
        std::unique_lock lock(reading);
        const std::optional<size_t> index = sequencer.claim();
        if (!index) return;
        cv::Mat image;
        try {
          if (!read(image)) {
            sequencer.endAt(*index);
            return;
          }
          // Memory that the reader still holds may be overwritten by the next frame.
          if (image.u == nullptr || CV_XADD(&image.u->refcount, 0) > 1) image = image.clone();
        } catch (...) {
          sequencer.endAt(*index, std::current_exception());
          return;
        }
        lock.unlock();
        process(sequencer, *index, [&] { return image; });
      }
    });
  }

 private:
  void adopt(const sift::Params& params, int threads) {
    detail::require(threads >= 0 && threads <= kMaxThreads, "SiftPipeline: threads is ", threads,
                    " but must be from 0 to ", kMaxThreads);
    const std::scoped_lock lock(running_);
    const int used =
        threads > 0 ? threads : std::clamp(cv::getNumberOfCPUs(), 2, kMaxDefaultThreads);
    lanes_ = std::make_unique<Lanes>(params, used, place_);
    params_ = params;
    askedThreads_ = threads;
    threads_ = used;
  }

  void run(Sequencer& sequencer, const Sink& sink, const std::function<void()>& work) {
    const std::scoped_lock lock(running_);
    sequencer.run(threads_, [&](int /*thread*/) { work(); }, sink);
  }

  // A bad image gives an error in its own result only. A GPU failure ends the run.
  void process(Sequencer& sequencer, size_t index, const std::function<cv::Mat()>& load) {
    FrameFeatures frame;
    frame.index = index;
    try {
      try {
        const cv::Mat image = load();
        frame.imageSize = image.size();
        lanes_->extract(image, frame);
      } catch (const cv::Exception& error) {
        if (error.code == cv::Error::GpuApiCallError) throw;
        frame = {index, frame.imageSize, {}, {}, error.err};
      } catch (const std::exception& error) {
        frame = {index, frame.imageSize, {}, {}, error.what()};
      }
      sequencer.submit(index, std::move(frame));
    } catch (...) {
      sequencer.endAt(index, std::current_exception());
    }
  }

  Stream place_;  // on the back end and device that were the default at creation
  sift::Params params_;
  int askedThreads_ = 0;
  int threads_ = 0;
  std::unique_ptr<Lanes> lanes_;
  std::mutex running_;
};

}  // namespace

cv::Ptr<SiftPipeline> SiftPipeline::create(const cv::Ptr<SIFT>& sift, int threads) {
  detail::require(!sift.empty(), "SiftPipeline: sift is null");
  return cv::makePtr<PipelineImpl>(*sift, threads);
}

}  // namespace annex
