#include <map>
#include <mutex>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>

#include "forms.hpp"
#include "input_file.hpp"

namespace annex {
namespace search {
namespace {

using Sink = SignatureSearcher::Sink;

// The tables, and their copy for each back end that has used them.
class Compiled {
 public:
  explicit Compiled(std::vector<Signature> signatures) : tables(std::move(signatures)) {}

  const Engine& engineFor(Stream& stream) {
    const std::scoped_lock lock(mutex_);
    std::unique_ptr<Engine>& engine = engines_[stream.device()];
#ifdef ANNEX_WITH_CUDA
    if (!engine && stream.backend() == Backend::CUDA) engine = makeCudaEngine(tables, stream);
#endif
    if (!engine) engine = makeCpuEngine(tables);
    return *engine;
  }

  const Tables tables;

 private:
  std::mutex mutex_;
  std::map<int, std::unique_ptr<Engine>> engines_;
};

class OpenFeed final : public SignatureSearcher::Feed {
 public:
  OpenFeed(std::shared_ptr<Compiled> compiled, Delivery delivery, size_t chunkSize, Stream& stream)
      : compiled_(std::move(compiled)),
        delivery_(std::move(delivery)),
        pipeline_(compiled_->tables, compiled_->engineFor(stream), delivery_, chunkSize, stream) {}

  bool write(const void* data, size_t size) override {
    detail::require(data != nullptr || size == 0, "SignatureSearcher: data is null");
    close();
    pipeline_.write(data, size);
    open_ = true;
    return !delivery_.ended();
  }

  uint64_t finish() override {
    close();
    pipeline_.finish();
    return delivery_.count();
  }

 private:
  void close() {
    detail::require(open_, "SignatureSearcher: the feed has finished or failed; open another");
    open_ = false;
  }

  std::shared_ptr<Compiled> compiled_;
  Delivery delivery_;
  Pipeline pipeline_;
  bool open_ = true;
};

uint64_t bytesOf(cv::InputArray array) {
  const cv::Size size = detail::onDevice(array) ? array.size() : cv::Size();
  return (size.empty() ? array.total() : detail::offsetOf(size.height, size.width)) *
         CV_ELEM_SIZE(array.type());
}

class Searcher final : public SignatureSearcher {
 public:
  explicit Searcher(const std::vector<Signature>& signatures)
      : compiled_(std::make_shared<Compiled>(signatures)) {}

  uint64_t search(cv::InputArray data, const Sink& sink, Stream& stream) const override {
    if (data.empty()) return 0;
    Delivery delivery = deliveryTo(sink, bytesOf(data));
    scanArray(data, delivery, stream);
    return delivery.count();
  }

  uint64_t searchMemory(const void* data, size_t size, const Sink& sink,
                        Stream& stream) const override {
    detail::require(data != nullptr || size == 0, "SignatureSearcher: data is null");
    Delivery delivery = deliveryTo(sink, size);
    scanMemory(static_cast<const uint8_t*>(data), size, Place::Host, delivery, stream);
    return delivery.count();
  }

  uint64_t searchFile(const std::string& path, const Sink& sink, Stream& stream) const override {
    try {
      InputFile file(path);
      Delivery delivery = deliveryTo(sink, file.size());
      Pipeline pipeline = pipelineTo(delivery, stream);
      file.pour(pipeline);
      return delivery.count();
    } catch (const InputError& error) {
      detail::reject(error.what());
    }
  }

  cv::Ptr<Feed> open(const Sink& sink, Stream& stream) const override {
    return std::shared_ptr<Feed>(
        std::make_shared<OpenFeed>(compiled_, deliveryTo(sink, 0), bufferSizeFor(0), stream));
  }

  void find(cv::InputArray data, cv::OutputArray matches, Stream& stream) const override {
    if (data.empty()) return detail::releaseOutput(matches);
    collectInto(matches, detail::onDevice(data), bytesOf(data), stream,
                [&](Delivery& delivery) { scanArray(data, delivery, stream); });
  }

  uint64_t findInBackendMemory(const void* data, size_t size, cv::OutputArray matches,
                               Stream& stream) const override {
    detail::require(size == 0 || (data != nullptr && detail::contextOf(stream).canAccess(data)),
                    "SignatureSearcher: data is not in the memory of the stream's back end");
    return collectInto(matches, true, size, stream, [&](Delivery& delivery) {
      scanMemory(static_cast<const uint8_t*>(data), size, Place::BackEnd, delivery, stream);
    });
  }

  const std::vector<Signature>& getSignatures() const override {
    return compiled_->tables.signatures;
  }
  size_t getLongestMatch() const override { return size_t{compiled_->tables.overlap} + 1; }
  void setChunkSize(size_t bytes) override {
    detail::requireRange("SignatureSearcher", "chunkSize", static_cast<double>(bytes), 1, 1 << 28);
    chunkSize_ = bytes;
  }
  size_t getChunkSize() const override { return chunkSize_; }
  void setProgressCallback(ProgressCallback callback) override { progress_ = std::move(callback); }

  cv::String getDefaultName() const override { return "annex_SignatureSearcher"; }
  void write(cv::FileStorage& storage) const override { writeSignatures(storage, getSignatures()); }
  void read(const cv::FileNode& map) override {
    compiled_ = std::make_shared<Compiled>(readSignatures(map));
  }
  void save(const cv::String& path) const override { detail::saveAlgorithm(*this, path); }

 private:
  Delivery deliveryTo(const Sink& sink, uint64_t total) const {
    return {compiled_->tables, sink, progress_, total};
  }
  // `total` is 0 if it is unknown. Small inputs get small buffers, because pinning a buffer takes
  // longer than searching it.
  size_t bufferSizeFor(uint64_t total) const {
    return std::min(chunkSize_,
                    size_t{1} << (total > 0 ? std::clamp(bitsFor(total + 1), 20, 25) : 25));
  }
  Pipeline pipelineTo(Delivery& delivery, Stream& stream) const {
    return {compiled_->tables, compiled_->engineFor(stream), delivery,
            bufferSizeFor(delivery.total()), stream};
  }

  enum class Place { Host, BackEnd };

  // Chunks of host data are uploaded into two device buffers in turn and scanned on another stream,
  // so that an upload never waits for a scan.
  void scanMemory(const uint8_t* data, size_t size, Place place, Delivery& delivery,
                  Stream& stream) const {
    if (size == 0) return;
    detail::Context& context = detail::contextOf(stream);
    const bool uploads = context.isCuda() && place == Place::Host;
    const size_t chunk = context.isCuda() && !uploads ? size_t{1} << 30 : chunkSize_;
    const auto leadAt = [&](size_t base) { return std::min<size_t>(base, compiled_->tables.lead); };
    const size_t longest =
        std::min(size, compiled_->tables.lead + chunk + compiled_->tables.overlap);
    const bool takesTurns = uploads && size > chunk;
    const detail::Array<uint8_t> buffers[] = {{context, uploads ? longest : 0},
                                              {context, takesTurns ? longest : 0}};
    const auto fetch = [&](size_t base) {
      const size_t lead = leadAt(base);
      const uint8_t* source = data + base - lead;
      const auto upTo = [&](size_t most) {
        return static_cast<uint32_t>(lead + std::min(size - base, most));
      };
      const Span span{uploads ? buffers[base / chunk % 2].data() : source,
                      upTo(chunk + compiled_->tables.overlap), upTo(0), upTo(chunk)};
      const auto rowAt = [&](const uint8_t* first) {
        return detail::Block{const_cast<uint8_t*>(first), span.size, 1, static_cast<int>(span.size),
                             1};
      };
      if (uploads) context.upload(rowAt(source), rowAt(span.data));
      return span;
    };
    const std::unique_ptr<Scanner> scanner =
        compiled_->engineFor(stream).makeScanner(stream, takesTurns);
    Span next = fetch(0);
    for (size_t base = 0; base < size && !delivery.ended(); base += chunk) {
      const Span span = next;
      if (takesTurns) scanner->waitFor(context);
      delivery.start(*scanner, span);
      if (size - base > chunk) next = fetch(base + chunk);
      delivery.collect(*scanner, span, base - leadAt(base));
    }
  }

  void scanArray(cv::InputArray data, Delivery& delivery, Stream& stream) const {
    if (detail::onDevice(data)) {
      const GpuMat mat = detail::acquireInput(data, stream, "SignatureSearcher: data");
      const size_t size = bytesOf(data);
      if (mat.isContinuous()) return scanMemory(mat.data, size, Place::BackEnd, delivery, stream);
      const detail::Buffer dense(detail::contextOf(stream), size);
      GpuMat rows(mat.rows, mat.cols, mat.type(), dense.data());
      mat.copyTo(rows, stream);
      return scanMemory(dense.data(), size, Place::BackEnd, delivery, stream);
    }
    const cv::Mat mat = data.getMat();
    if (mat.isContinuous())
      return scanMemory(mat.data, bytesOf(mat), Place::Host, delivery, stream);
    Pipeline pipeline = pipelineTo(delivery, stream);
    const cv::Mat* arrays[] = {&mat, nullptr};
    uchar* row = nullptr;
    cv::NAryMatIterator rows(arrays, &row, 1);
    for (size_t i = 0; i < rows.nplanes; ++i, ++rows)
      pipeline.write(row, rows.size * mat.elemSize());
    pipeline.finish();
  }

  // Runs scan(delivery), and writes all its matches to one array. Returns their number.
  template <typename Scan>
  uint64_t collectInto(cv::OutputArray matches, bool isDataOnDevice, uint64_t bytes, Stream& stream,
                       const Scan& scan) const {
    const bool staysOnDevice = isDataOnDevice && detail::onDevice(matches);
    Delivery delivery = deliveryTo({}, bytes);
    if (matches.needed()) staysOnDevice ? delivery.keepOn(stream) : delivery.keepKeys();
    scan(delivery);
    if (delivery.count() == 0 || !matches.needed()) {
      detail::releaseOutput(matches);
    } else {
      staysOnDevice ? writeOnDevice(delivery, matches, stream)
                    : writeOnHost(delivery, matches, stream);
    }
    return delivery.count();
  }

  static void writeOnHost(const Delivery& delivery, cv::OutputArray matches, Stream& stream) {
    // A cv::Mat that may take any shape is filled in place, and delivering it copies nothing.
    cv::Mat other;
    const bool isFree = matches.isMat() && !matches.fixedType() && !matches.fixedSize();
    cv::Mat& rows = isFree ? matches.getMatRef() : other;
    rows.create(static_cast<int>(delivery.count()), 4, CV_32S);
    delivery.expandKeys(rows);
    detail::deliver(rows, matches, stream, "SignatureSearcher: matches");
  }

  static void writeOnDevice(const Delivery& delivery, cv::OutputArray matches, Stream& stream) {
    detail::Output output(matches, {4, static_cast<int>(delivery.count())}, CV_32S, stream,
                          "SignatureSearcher: matches");
    int first = 0;
    for (const GpuMat& part : delivery.kept()) {
      GpuMat rows = output.mat().rowRange(first, first + part.rows);
      part.copyTo(rows, stream);
      first += part.rows;
    }
    stream.waitForCompletion();
  }

  std::shared_ptr<Compiled> compiled_;
  size_t chunkSize_ = size_t{128} << 20;
  ProgressCallback progress_;
};

}  // namespace
}  // namespace search

cv::Ptr<SignatureSearcher> SignatureSearcher::create(const std::vector<Signature>& signatures) {
  return cv::makePtr<search::Searcher>(signatures);
}

cv::Ptr<SignatureSearcher> SignatureSearcher::load(const std::string& path) {
  cv::Ptr<SignatureSearcher> searcher = create({{"?"}});
  detail::loadAlgorithm(*searcher, path);
  return searcher;
}

}  // namespace annex
