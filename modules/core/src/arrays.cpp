#include <annex/detail/arrays.hpp>

#include <annex/detail/buffer.hpp>
#include <annex/detail/error.hpp>

namespace annex::detail {
namespace {

std::string placeText(const Context& context) {
  return context.isCuda() ? concat("CUDA device ", context.device()) : "the CPU back end";
}

GpuMat shareHostArray(const cv::Mat& host) {
  return {host.rows, host.cols, host.type(), host.data, pitchOf(host)};
}

}  // namespace

bool mayStayOnHost(const Stream& stream) {
  const char* always = std::getenv("ANNEX_TEST_ALWAYS_GPU");
  return stream.backend() == Backend::CPU || always == nullptr || *always != '1';
}

void requireAccess(const GpuMat& mat, const Context& context, const char* name) {
  if (const Buffer* buffer = Access::buffer(mat); buffer != nullptr && !buffer->isForeign()) {
    if (buffer->owner().device() == context.device()) return;
    reject(name, " is in the memory of ", placeText(buffer->owner()), " but the stream is on ",
           placeText(context),
           "; upload() it with that stream, or pass a stream of its own device");
  }
  if (mat.empty() || context.canAccess(mat.data)) return;
  reject(name, " is in memory that the stream cannot read, as it is on ", placeText(context),
         context.isCuda() ? "; pass host memory as a cv::Mat, and another GPU's through upload()"
                          : "; download the array, or pass a CUDA stream");
}

GpuMat* Access::owner(cv::InputArray array) {
  if (!onDevice(array)) return nullptr;
  const auto* header = static_cast<const cv::cuda::GpuMat*>(array.getObj());
  const auto* tag = dynamic_cast<const GpuMat::OwnerTag*>(header->allocator);
  return tag != nullptr && &tag->owner->header_ == header ? tag->owner : nullptr;
}

GpuMat shareDeviceArray(cv::InputArray array) {
  if (const GpuMat* owner = Access::owner(array)) return *owner;
  const auto& header = *static_cast<const cv::cuda::GpuMat*>(array.getObj());
  if (header.empty()) return {};
  return {header.rows, header.cols, header.type(), header.data, header.step};
}

GpuMat acquireInput(cv::InputArray array, Stream& stream, const char* name) {
  if (array.empty()) return {};
  Context& context = contextOf(stream);
  if (onDevice(array)) {
    GpuMat shared = shareDeviceArray(array);
    requireAccess(shared, context, name);
    if (Buffer* buffer = Access::buffer(shared)) buffer->beginRead(context);
    return shared;
  }
  require(array.dims() <= 2, name, " has ", array.dims(), " dimensions but may have 2 at most");
  // Other kinds, such as UMat, are mapped only for as long as the Mat from getMat() lives.
  if (!context.isCuda() && array.isMat()) return shareHostArray(array.getMat());
  return GpuMat(array, stream);
}

void requireMask(cv::InputArray mask, cv::Size size, const char* name) {
  if (mask.empty()) return;
  if (mask.type() != CV_8UC1) {
    reject(name, " is ", cv::typeToString(mask.type()), " but must be CV_8UC1");
  }
  if (mask.size() != size) {
    reject(name, " is ", sizeText(mask.size()), " but must be ", sizeText(size));
  }
}

GpuMat acquireMask(cv::InputArray mask, cv::Size size, Stream& stream, const char* name) {
  requireMask(mask, size, name);
  return acquireInput(mask, stream, name);
}

Output::Output(cv::OutputArray array, cv::Size size, int type, Stream& stream, const char* name)
    : array_(array), stream_(stream) {
  if (GpuMat* owner = Access::owner(array)) {
    owner->create(size, type, stream);
    mat_ = *owner;
    requireAccess(mat_, contextOf(stream), name);
    if (Buffer* buffer = Access::buffer(mat_)) buffer->beginWrite(contextOf(stream));
  } else if (onDevice(array)) {
    mat_ = shareDeviceArray(array);
    if (mat_.size() != size || mat_.type() != type) {
      reject(name, " is a cv::cuda::GpuMat of ", sizeText(mat_.size()), " ",
             cv::typeToString(mat_.type()), " but must be ", sizeText(size), " ",
             cv::typeToString(type), "; only an annex::GpuMat can be resized");
    }
    requireAccess(mat_, contextOf(stream), name);
  } else {
    mat_.create(size, type, stream);
  }
}

void Output::finish() {
  if (!onDevice(array_)) mat_.download(array_, stream_);
}

cv::Mat onHost(cv::InputArray array, Stream& stream) {
  if (!onDevice(array)) return array.getMat();
  cv::Mat host;
  shareDeviceArray(array).download(host, stream);
  return host;
}

void downloadInto(const GpuMat& src, cv::Mat& dst, Stream& stream,
                  const std::function<void()>& next) {
  const GpuMat source = acquireInput(src, stream, "GpuMat: the source");
  if (source.empty()) return;
  contextOf(stream).download(
      blockOf(source),
      [&](const Block& part, int y, int x) {
        cv::Mat(part.rows, part.cols, source.type(), part.data, part.step)
            .convertTo(dst(cv::Rect(x, y, part.cols, part.rows)), dst.type());
      },
      next);
}

void deliver(const cv::Mat& values, cv::OutputArray array, Stream& stream, const char* name) {
  if (values.empty()) {
    releaseOutput(array);
  } else if (onDevice(array)) {
    Output(array, values.size(), values.type(), stream, name).mat().upload(values, stream);
  } else if (array.needed()) {
    values.copyTo(array);
  }
}

void releaseOutput(cv::OutputArray array) {
  if (GpuMat* owner = Access::owner(array)) {
    owner->release();
  } else if (array.needed() && !onDevice(array)) {
    array.release();
  }
}

}  // namespace annex::detail
