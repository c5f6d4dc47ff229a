// Many threads decode photographs and write files, and share a few lanes for the work on the
// pixels.
#include <unordered_map>

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>
#include <annex/detail/photographs.hpp>
#include <annex/detail/pool.hpp>
#include <annex/detail/sequencer.hpp>

#include "dataset/dataset.hpp"
#include "dataset/jpeg_encoder.hpp"

namespace annex::sfm {
namespace {

std::string encodeOnCpu(const char* extension, const cv::Mat& image, int quality = kJpegQuality) {
  std::vector<uchar> bytes;
  cv::imencode(extension, image, bytes,
               image.channels() == 1 ? std::vector<int>()
                                     : std::vector<int>{cv::IMWRITE_JPEG_QUALITY, quality});
  return {bytes.begin(), bytes.end()};
}

struct Lane {
  Lane(int device, [[maybe_unused]] bool encodes)
      : stream(device < 0 ? Backend::CPU : Backend::CUDA, device) {
#ifdef ANNEX_WITH_CUDA
    if (device >= 0) work = pixelWorkOnGpu(detail::contextOf(stream));
#endif
#ifdef ANNEX_WITH_NVJPEG
    if (device >= 0 && encodes) encoder = JpegEncoder::create(stream);
#endif
    if (!work) work = pixelWorkOnCpu(detail::contextOf(stream));
  }

  Stream stream;
  std::unique_ptr<PixelWork> work;
  std::unique_ptr<JpegEncoder> encoder;  // may be null
};

bool encodesOnGpu(const ColmapModel& model, CollectionOptions::JpegDecoder choice) {
  // What a core encodes in the half second that nvJPEG takes to start.
  constexpr double kLeastPixelsPerCore = 8e7;
  double pixels = 0;
  for (const ColmapModel::Image& image : model.images)
    pixels += model.cameras.at(image.cameraId).size.area();
  return choice == CollectionOptions::JpegDecoder::Auto
             ? pixels >= kLeastPixelsPerCore * cv::getNumThreads()
             : choice == CollectionOptions::JpegDecoder::Nvjpeg;
}

// A photograph of any model, and the keypoints that show its points.
struct Source {
  const ColmapModel::Image* image;
  cv::Size size;
  std::vector<cv::Point2f> places;
  std::vector<cv::Vec3i*> sums;  // of those points' colours
};

// The pixels of a level are on the host if it has no file yet, or if the thumbnail is made of it.
struct Level {
  std::string file;
  cv::Mat pixels;
  cv::Mat mask;
};

struct Processed {
  std::vector<cv::Vec3b> colours;
  std::string thumbnail;
  bool hasMask = false;
};

class ImageWriter {
 public:
  ImageWriter(const Undistorted& undistorted, const std::string& photographs,
              const CollectionOptions& options, const OutputFolder& folder, int device)
      : undistorted_(undistorted),
        photographs_(photographs),
        options_(options),
        folder_(folder),
        // The page stays at a few megabytes, however many images it has.
        thumbnailSide_(std::clamp(4000 / std::sqrt(undistorted.warps.size()), 96.0, 480.0)),
        lanes_(device < 0 ? cv::getNumThreads() : kGpuLanes,
               [device, encodes = encodesOnGpu(undistorted.model, options.jpegDecoder)] {
                 return std::make_unique<Lane>(device, encodes);
               }) {}

  // The first sources are the dataset's images.
  Processed process(const Source& source, size_t index) {
    const detail::Photograph photograph =
        detail::readPhotograph(photographs_, source.image->name, options_.masks);
    detail::require(photograph.pixels.size() == source.size, photographs_, ": ", source.image->name,
                    " is ", detail::sizeText(photograph.pixels.size()),
                    " but its camera in the database is ", detail::sizeText(source.size));
    Processed result;
    std::vector<Level> levels;
    {
      const detail::Pool<Lane>::Loan lane = lanes_.borrow();
      const GpuMat image = detail::acquireInput(photograph.pixels, lane->stream, "the photograph");
      if (!source.places.empty()) result.colours = sample(*lane, image, source.places);
      if (index >= undistorted_.warps.size()) return result;
      levels = makeLevels(*lane, image, photograph.mask, index);
    }
    const std::string& name = undistorted_.model.images[index].name;
    for (int i = 0; i < kImageLevels; ++i) {
      const Level& level = levels[i];
      detail::writeFile(folder_.stage(levelFolder("images", i) + "/" + name),
                        level.file.empty() ? encodeOnCpu(".jpg", level.pixels) : level.file);
      if (!level.mask.empty()) writeMask(index, i, level.mask);
    }
    cv::Mat thumbnail = levels[thumbnailLevelOf(index)].pixels;
    const double scale = thumbnailSide_ / std::max(thumbnail.cols, thumbnail.rows);
    if (scale < 1)
      cv::resize(thumbnail, thumbnail,
                 {cvCeil(thumbnail.cols * scale), cvCeil(thumbnail.rows * scale)}, 0, 0,
                 cv::INTER_AREA);
    result.thumbnail = encodeOnCpu(".jpg", thumbnail, 70);
    result.hasMask = !photograph.mask.empty();
    return result;
  }

  void writeWhiteMask(size_t index) const {
    for (int i = 0; i < kImageLevels; ++i)
      writeMask(index, i, cv::Mat(sizeOf(index) / (1 << i), CV_8U, 255));
  }

 private:
  static constexpr int kGpuLanes = 3;

  static Pixels pixelsOf(const GpuMat& image) { return detail::viewOf<uint8_t>(image); }

  cv::Size sizeOf(size_t index) const {
    return undistorted_.model.cameras.at(undistorted_.model.images[index].cameraId).size;
  }

  int thumbnailLevelOf(size_t index) const {
    const cv::Size size = sizeOf(index);
    return std::clamp(cvFloor(std::log2(std::max(size.width, size.height) / thumbnailSide_)), 0,
                      kImageLevels - 1);
  }

  static std::vector<cv::Vec3b> sample(Lane& lane, const GpuMat& image,
                                       const std::vector<cv::Point2f>& places) {
    const GpuMat row(cv::Mat(places).reshape(2, 1), lane.stream);
    const GpuMat colours(1, row.cols, CV_8UC3, lane.stream);
    lane.work->sample(pixelsOf(image), detail::viewOf<detail::Vec2<float>>(row), pixelsOf(colours));
    return detail::onHost(colours, lane.stream);
  }

  std::vector<Level> makeLevels(Lane& lane, GpuMat image, const cv::Mat& maskOnHost,
                                size_t index) const {
    GpuMat mask = detail::acquireMask(maskOnHost, image.size(), lane.stream, "the mask");
    std::vector<Level> levels(kImageLevels);
    for (int i = 0; i < kImageLevels; ++i) {
      const GpuMat larger =
          std::exchange(image, GpuMat(sizeOf(index) / (1 << i), CV_8UC3, lane.stream));
      i == 0 ? lane.work->undistort(pixelsOf(larger), undistorted_.warps[index], pixelsOf(image))
             : lane.work->halve(pixelsOf(larger), pixelsOf(image));
      // A small image takes the CPU less time than nvJPEG's launches take.
      constexpr int kLeastPixels = 1 << 19;
      if (lane.encoder && image.size().area() >= kLeastPixels)
        levels[i].file = lane.encoder->encode(image);
      if (levels[i].file.empty() || i == thumbnailLevelOf(index))
        image.download(levels[i].pixels, lane.stream);
      if (mask.empty()) continue;
      const GpuMat largerMask = std::exchange(mask, GpuMat(image.size(), CV_8U, lane.stream));
      i == 0 ? lane.work->undistortMask(pixelsOf(largerMask), undistorted_.warps[index],
                                        pixelsOf(mask))
             : lane.work->halveMask(pixelsOf(largerMask), pixelsOf(mask));
      mask.download(levels[i].mask, lane.stream);
    }
    return levels;
  }

  void writeMask(size_t index, int level, const cv::Mat& mask) const {
    detail::writeFile(folder_.stage(levelFolder("masks", level) + "/" +
                                    maskNameOf(undistorted_.model.images[index].name)),
                      encodeOnCpu(".png", mask));
  }

  const Undistorted& undistorted_;
  const std::string& photographs_;
  const CollectionOptions& options_;
  const OutputFolder& folder_;
  double thumbnailSide_;
  detail::Pool<Lane> lanes_;
};

// `sums` gets a list for each model.
std::vector<Source> sourcesOf(const std::vector<Reconstruction::Model>& models,
                              std::vector<std::vector<cv::Vec3i>>& sums) {
  std::vector<Source> sources;
  std::unordered_map<int, size_t> indices;
  for (const ColmapModel& model : models) {
    for (const ColmapModel::Image& image : model.images) {
      indices[image.id] = sources.size();
      sources.push_back({&image, model.cameras.at(image.cameraId).size, {}, {}});
    }
    cv::Vec3i* sum = sums.emplace_back(model.points.size()).data();
    for (const ColmapModel::Point& point : model.points) {
      for (const cv::Vec2i& seen : point.track) {
        Source& source = sources[indices[seen[0]]];
        source.places.emplace_back(source.image->keypoints[seen[1]]);
        source.sums.push_back(sum);
      }
      ++sum;
    }
  }
  return sources;
}

}  // namespace

std::optional<WrittenImages> writeImages(std::vector<Reconstruction::Model>& models,
                                         const Undistorted& undistorted,
                                         const std::string& photographs,
                                         const CollectionOptions& options,
                                         const OutputFolder& folder,
                                         const ProgressCallback& progress, Stream& stream) {
  constexpr int64_t kBytesPerPixel = 12;
  std::vector<std::vector<cv::Vec3i>> sums;
  const std::vector<Source> sources = sourcesOf(models, sums);
  int64_t largest = 1;
  for (const Source& source : sources) largest = std::max<int64_t>(largest, source.size.area());
  const auto threads = static_cast<int>(std::clamp<int64_t>(
      (int64_t{options.memory} << 20) / (kBytesPerPixel * largest), 1, cv::getNumThreads()));

  ImageWriter writer(undistorted, photographs, options, folder, stream.device());
  WrittenImages written;
  std::vector<size_t> unmasked;
  const auto produce = [&](int /*thread*/, size_t i) { return writer.process(sources[i], i); };
  const auto consume = [&](size_t i, Processed& result) {
    for (size_t k = 0; k < result.colours.size(); ++k) *sources[i].sums[k] += result.colours[k];
    if (i < undistorted.warps.size()) {
      written.thumbnails.push_back(std::move(result.thumbnail));
      if (!result.hasMask) unmasked.push_back(i);
    }
    return !progress ||
           progress({static_cast<int64_t>(i + 1), countOf(sources), 0, "images undistorted"});
  };
  if (!detail::mapInOrder(sources.size(), threads, produce, consume)) return std::nullopt;
  // Trainers want a mask for every image, or for none.
  written.hasMasks = unmasked.size() < undistorted.warps.size();
  if (written.hasMasks)
    parallelFor(countOf(unmasked), [&](int i) { writer.writeWhiteMask(unmasked[i]); });

  for (size_t model = 0; model < models.size(); ++model) {
    const cv::Vec3i* sum = sums[model].data();
    for (ColmapModel::Point& point : models[model].points) {
      const cv::Vec3d mean = cv::Vec3d(*sum++) / countOf(point.track);
      point.colour = cv::Vec3d(mean[2], mean[1], mean[0]);
    }
  }
  return written;
}

}  // namespace annex::sfm
