// The CUDA back end: divides the memory budget, and feeds the corpus to a Pass chunk by chunk.
#include "engine.hpp"

#include <optional>

#include <annex/detail/arrays.hpp>
#include <annex/detail/cuda/runtime.hpp>
#include <annex/detail/error.hpp>

#include "cuda/members.hpp"
#include "cuda/pass.hpp"

namespace annex::hmm {
namespace cuda {
namespace {

using detail::Block;
using detail::Buffer;

Block denseLike(const Block& rows, const Buffer& memory) {
  return {memory.data(), rows.rowBytes(), rows.rows, rows.cols, rows.elemSize};
}

Block rowsOf(const Block& all, const Chunk& chunk) {
  return all.region(chunk.firstFrame, 0, chunk.pieces.frames, all.cols);
}

// Uploads one chunk on its own queue while the kernels work on the one before.
class Conveyor {
 public:
  Conveyor(detail::Context& main, size_t chunkBytes)
      : main_(main), buffers_{{main, chunkBytes}, {main, chunkBytes}} {
    copier().waitFor(main_);
  }

  void send(const Block& host) {
    sent_ = denseLike(host, buffers_[turn_ ^= 1]);
    copier().upload(host, sent_);
  }
  // Call this before enqueuing the kernels that read the result.
  Block receive() {
    main_.waitFor(copier());
    copier().waitFor(main_);
    return sent_;
  }

 private:
  detail::Context& copier() { return detail::contextOf(copies_); }

  detail::Context& main_;
  Buffer buffers_[2];
  // Declared after the buffers, so that its destructor waits for the copies before they are freed.
  Stream copies_{Backend::CUDA, main_.device()};
  int turn_ = 0;
  Block sent_;
};

// The GPU's total memory. It is cached in the queue, because the query takes longer than a small
// pass.
struct DeviceMemory {
  explicit DeviceMemory(detail::Context& context)
      : bytes(detail::Access::streamOver(context).deviceInfo().totalMemory) {}
  size_t bytes;
};

class CudaEngine final : public Engine {
 public:
  CudaEngine(const Corpus& corpus, size_t budget, Stream& stream)
      : corpus_(corpus),
        context_(detail::contextOf(stream)),
        budget_(std::min(budget, context_.attached<DeviceMemory>().bytes / 2)),
        frames_(corpus.block()),
        streams_(!corpus.onGpu()) {
    for (int i = 0; i < corpus.sequences(); ++i) longest_ = std::max(longest_, corpus.lengthOf(i));
    const size_t bytes = frames_.rowBytes() * frames_.rows;
    if (!streams_ || bytes > budget_ / 4) return;
    resident_.emplace(context_, bytes);
    frames_ = denseLike(frames_, *resident_);
    context_.upload(corpus.block(), frames_);
    streams_ = false;
  }

  Scores run(const std::vector<Model>& models, const Request& request) override {
    const detail::DeviceScope scope(context_.device());
    const bool counts = request.task == Task::Count;
    if (chunks_.empty()) lookForGaps(models[0]);
    Scores scores(static_cast<int>(models.size()), corpus_.sequences());
    for (const std::vector<int>& group : groupsOf(models, {corpus_.frames(), longest_}, budget_)) {
      const bool isAlone = group.size() == 1;
      const Model model = isAlone ? models[group[0]] : joined(models, group);
      Statistics sums = !counts   ? Statistics()
                        : isAlone ? request.statistics[group[0]]
                                  : zeroStatistics(model);
      const Scores ofMembers = runPass(model, request, sums);
      for (int member = 0; member < ofMembers.rows; ++member) {
        const int i = group[member];
        Request own = request;
        if (counts) own.statistics += i;
        if (counts && !isAlone) takeMember(sums, member, *own.statistics);
        std::copy_n(ofMembers[member], scores.cols, scores[i]);
        finishOnHost(models[i], own, scores[i]);
      }
    }
    return scores;
  }

 private:
  // A pass that meets an unexpected gap is made again. Before a long one, this looks at a sample of
  // the frames or, where their densities cost far more than reading them, at all.
  void lookForGaps(const Model& model) {
    constexpr double kLeastWork = 1e8;
    constexpr int kSampled = 4096;
    const int width = model.covarianceWidth(frames_.cols);
    if (!model.hasMeans() || streams_ ||
        1.0 * frames_.rows * model.components() * width < kLeastWork)
      return;
    const int stride = model.isFull() ? 1 : detail::divUp(frames_.rows, kSampled);
    auto sample = detail::viewOf<const float>(frames_);
    sample.step *= stride;
    sample.rows /= stride;
    const detail::Array<Findings> findings(context_, 1);
    detail::fillBytes(findings.data(), 0xff, sizeof(Findings), detail::cudaStreamOf(context_));
    survey(model.family(), {sample, 0, findings.data()}, nullptr, detail::cudaStreamOf(context_));
    allowForGaps(findings.back(), model, strategy_);
  }

  Scores runPass(const Model& model, const Request& request, Statistics& statistics) {
    constexpr size_t kUsualBytesPerState = 16;
    const size_t fitting = budget_ / (kUsualBytesPerState * model.states);
    const Load load{static_cast<int>(std::min<size_t>(corpus_.frames(), fitting)), longest_};
    while (true) {
      Pass pass(model, request.task, corpus_.sequences(), load, strategy_, context_);
      if (!plan(pass)) continue;
      feed(pass, request);
      const Findings findings = pass.finish();
      if (const auto bad = static_cast<int>(findings.firstBadFrame); bad >= 0)
        corpus_.check({bad, bad + 1}, model.symbols.cols);
      if (!pass.holdsUnder(findings, strategy_)) continue;
      if (request.task == Task::Count) pass.report(statistics);
      return pass.scores();
    }
  }

  // Gives the sequences that the kernels have left out to the CPU back end.
  void finishOnHost(const Model& model, const Request& request, double* scores) {
    std::vector<int> left;
    std::vector<int> lengths;
    cv::Mat frames;
    for (int i = 0; i < corpus_.sequences(); ++i) {
      if (!std::isnan(scores[i])) continue;
      left.push_back(i);
      lengths.push_back(corpus_.lengthOf(i));
      frames.push_back(corpus_.rowsOnHost({corpus_.offsets()[i], corpus_.offsets()[i + 1]}));
    }
    if (left.empty()) return;
    Stream host(Backend::CPU);
    const Corpus part(frames, lengths, model, host);
    const cv::Mat output(frames.rows, request.output.cols, CV_32S);
    const Scores found = makeCpuEngine(part)->run(
        {model}, {request.task, request.statistics, detail::blockOf(output)});
    for (int i = 0; i < found.cols; ++i) {
      scores[left[i]] = found(i);
      if (output.empty()) continue;
      const Block from =
          detail::blockOf(output).region(part.offsets()[i], 0, lengths[i], output.cols);
      const Block to =
          request.output.region(corpus_.offsets()[left[i]], 0, lengths[i], output.cols);
      if (request.outputOnHost) detail::copyOnHost(from, to);
      if (!request.outputOnHost) context_.upload(from, to);
    }
  }

  size_t scratchShare() const { return std::min(budget_ / 16, size_t{64} << 20); }

  // Returns false if it has changed the strategy to one that takes less memory.
  bool plan(const Pass& pass) {
    Layout layout = pass.layoutIn(budget_ - scratchShare() - Arena::kPadding -
                                  (resident_ ? resident_->size() : 0));
    layout.bytesPerFrame += streams_ ? 2 * frames_.rowBytes() : 0;
    if (!chunks_.empty() && layout == plannedFor_) return true;
    if (layout.bytesFor(longest_) > layout.room) {
      if (pass.isQuick()) return strategy_.mayBeQuick = false;
      int sequence = 0;
      while (layout.bytesFor(corpus_.lengthOf(sequence)) <= layout.room) ++sequence;
      const int length = corpus_.lengthOf(sequence);
      const bool capped = budget_ == context_.attached<DeviceMemory>().bytes / 2;
      detail::reject(
          "HMM: sequence ", sequence, " has ", length, " frames and needs ",
          layout.bytesFor(length), " bytes, but the memory budget of ", budget_, " leaves ",
          layout.room, "; cut the sequence",
          capped ? ", as that is half of the GPU" : ", or raise it with setMemoryBudget");
    }
    chunks_ = planChunks(corpus_.offsets(), layout);
    plannedFor_ = layout;
    return true;
  }

  void feed(Pass& pass, const Request& request) {
    size_t mostFrames = 0;
    size_t mostBytes = 0;
    for (const Chunk& chunk : chunks_) {
      const size_t frames = chunk.pieces.frames;
      mostFrames = std::max(mostFrames, frames);
      mostBytes =
          std::max(mostBytes, chunk.bytes - (streams_ ? 2 * frames * frames_.rowBytes() : 0));
    }
    const Buffer work(context_, mostBytes + Arena::kPadding);
    const bool needsScratch = request.task == Task::Count || pass.leastScratch() > 0;
    const Buffer scratch(context_,
                         needsScratch ? std::max(scratchShare(), pass.leastScratch()) : 1);
    std::optional<Conveyor> conveyor;
    if (streams_)
      conveyor.emplace(context_, mostFrames * frames_.rowBytes()).send(rowsOf(frames_, chunks_[0]));
    for (size_t n = 0; n < chunks_.size(); ++n) {
      const Block rows = conveyor ? conveyor->receive() : rowsOf(frames_, chunks_[n]);
      const Block result = pass.enqueue(chunks_[n], detail::viewOf<const float>(rows), work,
                                        {scratch.data(), scratch.size()});
      if (conveyor && n + 1 < chunks_.size()) conveyor->send(rowsOf(frames_, chunks_[n + 1]));
      if (request.output.data != nullptr)
        deliver(result, rowsOf(request.output, chunks_[n]), request.outputOnHost);
    }
  }

  void deliver(const Block& result, const Block& output, bool onHost) {
    if (!onHost) return context_.copy(result, output, {});
    context_.download(result,
                      [&](const Block& part, int y, int x) {
                        detail::copyOnHost(part, output.region(y, x, part.rows, part.cols));
                      },
                      {});
  }

  const Corpus& corpus_;
  detail::Context& context_;
  size_t budget_;
  Block frames_;
  bool streams_;
  std::optional<Buffer> resident_;
  int longest_ = 0;
  Strategy strategy_;
  std::vector<Chunk> chunks_;
  Layout plannedFor_{};
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Engine> makeCudaEngine(const Corpus& corpus, size_t budget, Stream& stream) {
  return std::make_unique<cuda::CudaEngine>(corpus, budget, stream);
}

}  // namespace annex::hmm
