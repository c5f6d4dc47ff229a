#include <annex/imageio/jpeg.hpp>

#include <algorithm>
#include <cstdio>

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include <annex/detail/error.hpp>

// clang-format off: jerror.h needs jpeglib.h
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace annex::imageio {

// What libjpeg's warnings have said so far.
struct Findings {
  bool hasReachedEnd = false;  // of the file, where libjpeg makes up an end marker
  bool hasSpareData = false;   // after a scan
};

namespace {

[[noreturn]] void fail(j_common_ptr reader) {
  if (static_cast<Findings*>(reader->client_data)->hasReachedEnd) detail::reject("is cut short");
  char text[JMSG_LENGTH_MAX];
  reader->err->format_message(reader, text);
  detail::reject("is damaged (", text, ")");
}

// A failing disk leaves sectors of zeros. A whole file can have such a run too, where it is flat.
bool hasSectorOfZeros(std::string_view data) {
  constexpr size_t kHalfSector = 256;
  for (size_t first = 0; first + kHalfSector <= data.size(); first += kHalfSector) {
    if (data.substr(first, kHalfSector).find_first_not_of('\0') == std::string_view::npos)
      return true;
  }
  return false;
}

// The warnings not named here are about unusual headers and padding, which cameras do write.
void onMessage(j_common_ptr reader, int level) {
  if (level >= 0) return;
  const int code = reader->err->msg_code;
  Findings& findings = *static_cast<Findings*>(reader->client_data);
  findings.hasReachedEnd |= code == JWRN_JPEG_EOF;
  findings.hasSpareData |= code == JWRN_EXTRANEOUS_DATA;
  if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC)
    fail(reader);
}

// Whether the compressed data run to the end marker, with no other marker but restarts in their
// order, and with no sector of zeros such as a failing disk leaves.
bool looksWhole(std::string_view scan) {
  size_t at = 0;
  for (int restarts = 0;; at += 2) {
    at = scan.find('\xff', at);
    if (at == std::string_view::npos || at + 1 == scan.size()) return false;
    const int marker = static_cast<uint8_t>(scan[at + 1]);
    if (marker == JPEG_EOI) break;
    if (marker != 0 && marker != JPEG_RST0 + restarts++ % 8) return false;
  }
  return !hasSectorOfZeros(scan.substr(0, at));
}

// Whether the scans so far have given every coefficient its last bit.
bool hasAllScans(const jpeg_decompress_struct& reader) {
  for (int c = 0; c < reader.num_components; ++c) {
    if (reader.comp_info[c].quant_table == nullptr) return false;
    if (reader.coef_bits != nullptr &&
        std::count(reader.coef_bits[c], reader.coef_bits[c] + DCTSIZE2, 0) < DCTSIZE2)
      return false;
  }
  return true;
}

}  // namespace

struct JpegFile::State : Findings {
  State() {
    reader.err = jpeg_std_error(&errors);
    errors.error_exit = fail;
    errors.emit_message = onMessage;
    reader.client_data = static_cast<Findings*>(this);
    jpeg_create_decompress(&reader);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { jpeg_destroy_decompress(&reader); }

  jpeg_error_mgr errors{};
  jpeg_decompress_struct reader{};
};

JpegFile::JpegFile(std::string_view file) : file_(file), state_(std::make_unique<State>()) {
  jpeg_mem_src(&state_->reader, reinterpret_cast<const unsigned char*>(file.data()), file.size());
  jpeg_read_header(&state_->reader, TRUE);
  constexpr int64_t kMostPixels = 1 << 30;
  detail::require(int64_t{size().width} * size().height <= kMostPixels, "is ", size().width, "x",
                  size().height, " but the limit is ", kMostPixels, " pixels");
}

JpegFile::~JpegFile() = default;

cv::Size JpegFile::size() const {
  return {static_cast<int>(state_->reader.image_width),
          static_cast<int>(state_->reader.image_height)};
}

size_t JpegFile::bytesToDecode() const {
  // With several scans, all coefficients are kept to the end.
  const int coefficients =
      jpeg_has_multiple_scans(&state_->reader) ? state_->reader.num_components : 0;
  return (1 + sizeof(JCOEF) * coefficients) * size().width * size().height;
}

bool JpegFile::suitsHardware() const {
  jpeg_decompress_struct& reader = state_->reader;
  const bool startsWithLuma =
      reader.jpeg_color_space == JCS_YCbCr || reader.jpeg_color_space == JCS_GRAYSCALE;
  return startsWithLuma && !jpeg_has_multiple_scans(&reader) &&
         looksWhole(file_.substr(file_.size() - reader.src->bytes_in_buffer));
}

cv::Mat JpegFile::decode(Colours colours) {
  const bool isGrey = colours == Colours::Grey;
  jpeg_decompress_struct& reader = state_->reader;
  const size_t headerBytes = file_.size() - reader.src->bytes_in_buffer;
  if (reader.num_components == 4) {
    // libjpeg cannot turn CMYK into anything else, so here it only looks for damage.
    jpeg_read_coefficients(&reader);
    detail::require(!state_->hasReachedEnd || hasAllScans(reader), "is cut short");
    return cv::imdecode(
        {reinterpret_cast<const uchar*>(file_.data()), static_cast<int>(file_.size())},
        (isGrey ? cv::IMREAD_GRAYSCALE : cv::IMREAD_COLOR) | cv::IMREAD_IGNORE_ORIENTATION);
  }
  reader.out_color_space = isGrey ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_start_decompress(&reader);
  cv::Mat pixels(size(), isGrey ? CV_8UC1 : CV_8UC3);
  for (int y = 0; y < pixels.rows; ++y) {
    JSAMPROW row = pixels.ptr(y);
    jpeg_read_scanlines(&reader, &row, 1);
  }
  detail::require(!state_->hasReachedEnd || hasAllScans(reader), "is cut short");
  // All pixels are there, so what follows them does not matter, unless zeros have stood in for
  // data. The decoder has then not arrived at the end marker.
  const size_t end = file_.size() - (state_->hasReachedEnd ? 0 : reader.src->bytes_in_buffer);
  constexpr size_t kReadAhead = 16;
  const bool isAtMarker =
      !state_->hasReachedEnd && !state_->hasSpareData &&
      (reader.unread_marker == JPEG_EOI || jpeg_input_complete(&reader) != 0 ||
       file_.substr(end, kReadAhead).find("\xff\xd9") != std::string_view::npos);
  detail::require(isAtMarker || !hasSectorOfZeros(file_.substr(headerBytes, end - headerBytes)),
                  "is damaged (a stretch of it is zeros)");
  if (!isGrey) cv::cvtColor(pixels, pixels, cv::COLOR_RGB2BGR);
  return pixels;
}

}  // namespace annex::imageio
