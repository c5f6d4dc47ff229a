#include "dataset/jpeg_encoder.hpp"

#include <nvjpeg.h>

#include <annex/detail/cuda/runtime.hpp>
#include <annex/detail/dynamic_library.hpp>
#include <annex/detail/error.hpp>

namespace annex::sfm {
namespace {

#define ANNEX_NVJPEG(name) ANNEX_FUNCTION_OF(library_, name)

class NvjpegEncoder final : public JpegEncoder {
 public:
  explicit NvjpegEncoder(Stream& stream)
      : stream_(stream), queue_(static_cast<cudaStream_t>(stream.cudaPtr())) {
    const detail::DeviceScope scope(stream_.device());
    nvjpegHandle_t handle = nullptr;
    check(ANNEX_NVJPEG(nvjpegCreateSimple)(&handle));
    handle_.reset(handle);
    nvjpegEncoderState_t state = nullptr;
    check(ANNEX_NVJPEG(nvjpegEncoderStateCreate)(handle, &state, queue_));
    state_.reset(state);
    nvjpegEncoderParams_t settings = nullptr;
    check(ANNEX_NVJPEG(nvjpegEncoderParamsCreate)(handle, &settings, queue_));
    settings_.reset(settings);
    check(ANNEX_NVJPEG(nvjpegEncoderParamsSetQuality)(settings, kJpegQuality, queue_));
    check(ANNEX_NVJPEG(nvjpegEncoderParamsSetSamplingFactors)(settings, NVJPEG_CSS_420, queue_));
  }

  std::string encode(const GpuMat& image) override {
    const detail::DeviceScope scope(stream_.device());
    const nvjpegImage_t source{{image.data}, {image.step}};
    check(ANNEX_NVJPEG(nvjpegEncodeImage)(handle_.get(), state_.get(), settings_.get(), &source,
                                          NVJPEG_INPUT_BGRI, image.cols, image.rows, queue_));
    size_t length = 0;
    const auto retrieve = [&](char* bytes) {
      check(ANNEX_NVJPEG(nvjpegEncodeRetrieveBitstream)(
          handle_.get(), state_.get(), reinterpret_cast<unsigned char*>(bytes), &length, queue_));
      stream_.waitForCompletion();
    };
    retrieve(nullptr);
    std::string file(length, 0);
    retrieve(file.data());
    return file;
  }

 private:
  template <typename T>
  using Owned = std::unique_ptr<T, nvjpegStatus_t (*)(T*)>;

  static void check(nvjpegStatus_t status) {
    if (status != NVJPEG_STATUS_SUCCESS)
      detail::raise(detail::Failure::Gpu,
                    detail::concat("nvJPEG could not encode an image (status ", status, ")"));
  }

  detail::DynamicLibrary library_{detail::concat("libnvjpeg.so.", NVJPEG_VER_MAJOR),
                                  "encoding JPEG on the GPU", ANNEX_NVJPEG_LIBRARY_DIR};
  Stream& stream_;
  cudaStream_t queue_;
  Owned<nvjpegHandle> handle_{nullptr, ANNEX_NVJPEG(nvjpegDestroy)};
  Owned<nvjpegEncoderState> state_{nullptr, ANNEX_NVJPEG(nvjpegEncoderStateDestroy)};
  Owned<nvjpegEncoderParams> settings_{nullptr, ANNEX_NVJPEG(nvjpegEncoderParamsDestroy)};
};

#undef ANNEX_NVJPEG

}  // namespace

std::unique_ptr<JpegEncoder> JpegEncoder::create(Stream& stream) try {
  return std::make_unique<NvjpegEncoder>(stream);
} catch (const cv::Exception&) {
  return nullptr;
}

}  // namespace annex::sfm
