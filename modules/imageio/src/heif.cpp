#include "heif.hpp"

#include <memory>

#include <opencv2/imgproc.hpp>

#include <annex/detail/dynamic_library.hpp>
#include <annex/detail/error.hpp>
#include <annex/imageio/decoding.hpp>

#ifdef ANNEX_WITH_HEIF
#include <libheif/heif.h>
#endif

namespace annex::imageio {
namespace {

[[noreturn]] void refuseHeif() {
  detail::reject(
      "is HEIC, which needs libheif; install that, or convert the file as with "
      "`heif-convert -q 95 a.heic a.jpg`");
}

#ifdef ANNEX_WITH_HEIF
const detail::DynamicLibrary& libheif() try {
  static const auto& library = *new detail::DynamicLibrary(heifLibraryName(), "reading HEIC");
  return library;
} catch (const cv::Exception&) {
  refuseHeif();
}

#define ANNEX_HEIF(name) ANNEX_FUNCTION_OF(libheif(), heif_##name)

class HeifFile {
 public:
  explicit HeifFile(std::string_view file) {
    check(ANNEX_HEIF(context_read_from_memory_without_copy)(context_.get(), file.data(),
                                                            file.size(), nullptr));
    heif_image_handle* handle = nullptr;
    check(ANNEX_HEIF(context_get_primary_image_handle)(context_.get(), &handle));
    handle_.reset(handle);
  }

  cv::Mat decode() const {
    const bool hasAlpha = ANNEX_HEIF(image_handle_has_alpha_channel)(handle_.get()) != 0;
    const std::unique_ptr<heif_decoding_options, void (*)(heif_decoding_options*)> options(
        ANNEX_HEIF(decoding_options_alloc)(), ANNEX_HEIF(decoding_options_free));
    options->convert_hdr_to_8bit = 1;
    heif_image* decoded = nullptr;
    check(ANNEX_HEIF(decode_image)(
        handle_.get(), &decoded, heif_colorspace_RGB,
        hasAlpha ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB, options.get()));
    const std::unique_ptr<heif_image, void (*)(const heif_image*)> image(decoded,
                                                                         ANNEX_HEIF(image_release));
    int step = 0;
    uint8_t* data = ANNEX_HEIF(image_get_plane)(decoded, heif_channel_interleaved, &step);
    const cv::Mat stored(ANNEX_HEIF(image_get_height)(decoded, heif_channel_interleaved),
                         ANNEX_HEIF(image_get_width)(decoded, heif_channel_interleaved),
                         hasAlpha ? CV_8UC4 : CV_8UC3, data, step);
    cv::Mat pixels;
    cv::cvtColor(stored, pixels, hasAlpha ? cv::COLOR_RGBA2BGRA : cv::COLOR_RGB2BGR);
    return pixels;
  }

  std::string exif() const {
    heif_item_id id = 0;
    if (ANNEX_HEIF(image_handle_get_list_of_metadata_block_IDs)(handle_.get(), "Exif", &id, 1) == 0)
      return {};
    std::string block(ANNEX_HEIF(image_handle_get_metadata_size)(handle_.get(), id), 0);
    check(ANNEX_HEIF(image_handle_get_metadata)(handle_.get(), id, block.data()));
    // The block starts with the offset of the tags, in four bytes with the highest first.
    size_t offset = 0;
    for (const char byte : block.substr(0, 4)) offset = offset << 8 | static_cast<uint8_t>(byte);
    return block.erase(0, offset + 4);
  }

 private:
  static void check(const heif_error& error) {
    if (error.code != heif_error_Ok)
      detail::reject("is damaged or cannot be decoded (", error.message, ")");
  }

  std::unique_ptr<heif_context, void (*)(heif_context*)> context_{ANNEX_HEIF(context_alloc)(),
                                                                  ANNEX_HEIF(context_free)};
  std::unique_ptr<heif_image_handle, void (*)(const heif_image_handle*)> handle_{
      nullptr, ANNEX_HEIF(image_handle_release)};
};

#undef ANNEX_HEIF
#endif

}  // namespace

std::string& heifLibraryName() {
  static std::string name = "libheif.so.1";
  return name;
}

bool isHeif(std::string_view file) {
  if (file.size() < 12 || file.substr(4, 4) != "ftyp") return false;
  const std::string_view brand = file.substr(8, 4);
  return brand.substr(0, 3) == "hei" || brand.substr(0, 3) == "hev" || brand == "mif1";
}

#ifdef ANNEX_WITH_HEIF
cv::Mat decodeHeif(std::string_view file) { return HeifFile(file).decode(); }
std::string exifOfHeif(std::string_view file) { return HeifFile(file).exif(); }
#else
cv::Mat decodeHeif(std::string_view /*file*/) { refuseHeif(); }
std::string exifOfHeif(std::string_view /*file*/) { refuseHeif(); }
#endif

}  // namespace annex::imageio
