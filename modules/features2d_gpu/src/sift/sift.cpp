// annex::SIFT as OpenCV sees it: creation, parameters and storage.
#include <mutex>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>
#include <annex/detail/storage.hpp>
#include <annex/features2d_gpu.hpp>

#include "sift/extractor.hpp"

namespace annex {
namespace {

using sift::Params;

constexpr int kFormatVersion = 1;

// Chosen from the curve in doc/sift.md.
constexpr double kFastImageScale = 1.25;
constexpr double kFastFilterScale = 0.7;

bool isByteType(int descriptorType) {
  detail::require(descriptorType == CV_32F || descriptorType == CV_8U, "SIFT: descriptorType is ",
                  descriptorType, " but must be CV_32F or CV_8U");
  return descriptorType == CV_8U;
}

// Calls `visit` with each stored parameter but the descriptor type. The first five keys are
// OpenCV's, so that either class reads the other's files.
template <typename P, typename Visit>
void forEachStored(P& params, Visit visit) {
  visit("nfeatures", params.maxFeatures);
  visit("nOctaveLayers", params.layers);
  visit("contrastThreshold", params.contrastThreshold);
  visit("edgeThreshold", params.edgeThreshold);
  visit("sigma", params.sigma);
  visit("preciseUpscale", params.preciseUpscale);
  visit("imageScale", params.imageScale);
  visit("filterScale", params.filterScale);
  visit("rootSift", params.root);
  visit("upright", params.upright);
  visit("preferLarge", params.preferLarge);
}

class SiftImpl final : public SIFT {
 public:
  explicit SiftImpl(const Params& params) : params_(params) { sift::validate(params); }

  using SIFT::compute;
  using SIFT::read;
  using SIFT::write;

  void detectAndCompute(cv::InputArray image, cv::InputArray mask,
                        std::vector<cv::KeyPoint>& keypoints, cv::OutputArray descriptors,
                        bool useProvidedKeypoints) override {
    detectAndCompute(image, mask, keypoints, descriptors, useProvidedKeypoints, Stream::Null());
  }

  void detectAndCompute(cv::InputArray image, cv::InputArray mask,
                        std::vector<cv::KeyPoint>& keypoints, cv::OutputArray descriptors,
                        bool useProvidedKeypoints, Stream& stream) override {
    const std::scoped_lock lock(mutex_);
    if (useProvidedKeypoints) {
      extractor_.compute(params_, image, keypoints, descriptors, stream);
    } else {
      extractor_.detectAndCompute(params_, image, mask, keypoints, descriptors, stream);
    }
  }

  void detectAndComputeAsync(cv::InputArray image, cv::InputArray mask, GpuFeatures& features,
                             int capacity, Stream& stream) override {
    const std::scoped_lock lock(mutex_);
    extractor_.detectAndComputeAsync(params_, image, mask, features, capacity, stream);
  }

  GpuFeatures detectAndComputeOnDevice(cv::InputArray image, cv::InputArray mask,
                                       Stream& stream) override {
    const std::scoped_lock lock(mutex_);
    return extractor_.detectAndComputeOnDevice(params_, image, mask, stream);
  }

  // The inherited one cannot release a GpuMat.
  void compute(cv::InputArray image, std::vector<cv::KeyPoint>& keypoints,
               cv::OutputArray descriptors) override {
    if (image.empty()) {
      detail::releaseOutput(descriptors);
    } else {
      detectAndCompute(image, cv::noArray(), keypoints, descriptors, true);
    }
  }

  bool empty() const override { return false; }

  // Frees the work space.
  void clear() override {
    const std::scoped_lock lock(mutex_);
    extractor_ = {};
  }

  // The inherited one fails, because OpenCV's name for SIFT is not a valid key.
  void save(const cv::String& filename) const override {
    detail::saveUnderAnyName(*this, "annex_SIFT", filename);
  }

  int descriptorSize() const override { return sift::kDescriptorSize; }
  int descriptorType() const override { return params().byteDescriptors ? CV_8U : CV_32F; }
  int defaultNorm() const override { return cv::NORM_L2; }

  void setNFeatures(int value) override { set(&Params::maxFeatures, value); }
  int getNFeatures() const override { return params().maxFeatures; }
  void setNOctaveLayers(int value) override { set(&Params::layers, value); }
  int getNOctaveLayers() const override { return params().layers; }
  void setContrastThreshold(double value) override { set(&Params::contrastThreshold, value); }
  double getContrastThreshold() const override { return params().contrastThreshold; }
  void setEdgeThreshold(double value) override { set(&Params::edgeThreshold, value); }
  double getEdgeThreshold() const override { return params().edgeThreshold; }
  void setSigma(double value) override { set(&Params::sigma, value); }
  double getSigma() const override { return params().sigma; }
  void setImageScale(double value) override { set(&Params::imageScale, value); }
  double getImageScale() const override { return params().imageScale; }
  void setFilterScale(double value) override { set(&Params::filterScale, value); }
  double getFilterScale() const override { return params().filterScale; }
  void setRootSift(bool value) override { set(&Params::root, value); }
  bool getRootSift() const override { return params().root; }
  void setUpright(bool value) override { set(&Params::upright, value); }
  bool getUpright() const override { return params().upright; }
  void setPreferLarge(bool value) override { set(&Params::preferLarge, value); }
  bool getPreferLarge() const override { return params().preferLarge; }
  bool getPreciseUpscale() const override { return params().preciseUpscale; }

  void write(cv::FileStorage& storage) const override {
    if (!storage.isOpened()) return;
    storage << "name" << getDefaultName() << "formatVersion" << kFormatVersion;
    storage << "descriptorType" << descriptorType();
    const Params current = params();
    forEachStored(current,
                  [&](const char* key, auto value) { detail::writeSetting(storage, key, value); });
  }

  void read(const cv::FileNode& node) override {
    detail::requireFormatUpTo(node, "SIFT", kFormatVersion);
    int type = descriptorType();
    detail::readSetting(node, "SIFT", "descriptorType", type);
    change([&](Params& next) {
      next.byteDescriptors = isByteType(type);
      forEachStored(next, [&](const char* key, auto& value) {
        detail::readSetting(node, "SIFT", key, value);
      });
    });
  }

 private:
  Params params() const {
    const std::scoped_lock lock(mutex_);
    return params_;
  }

  template <typename T>
  void set(T Params::* field, T value) {
    change([&](Params& next) { next.*field = value; });
  }

  // A rejected change leaves the object as it was.
  template <typename Edit>
  void change(Edit edit) {
    const std::scoped_lock lock(mutex_);
    Params next = params_;
    edit(next);
    sift::validate(next);
    params_ = next;
  }

  mutable std::mutex mutex_;
  Params params_;
  sift::Extractor extractor_;
};

}  // namespace

Params sift::paramsOf(const SIFT& sift) {
  return {sift.getNFeatures(),      sift.getNOctaveLayers(), sift.getContrastThreshold(),
          sift.getEdgeThreshold(),  sift.getSigma(),         sift.descriptorType() == CV_8U,
          sift.getPreciseUpscale(), sift.getImageScale(),    sift.getFilterScale(),
          sift.getRootSift(),       sift.getUpright(),       sift.getPreferLarge()};
}

cv::Ptr<SIFT> sift::siftWith(const Params& params) { return cv::makePtr<SiftImpl>(params); }

cv::Ptr<SIFT> SIFT::create(int nfeatures, int nOctaveLayers, double contrastThreshold,
                           double edgeThreshold, double sigma, bool enable_precise_upscale) {
  return create(nfeatures, nOctaveLayers, contrastThreshold, edgeThreshold, sigma, CV_32F,
                enable_precise_upscale);
}

cv::Ptr<SIFT> SIFT::create(int nfeatures, int nOctaveLayers, double contrastThreshold,
                           double edgeThreshold, double sigma, int descriptorType,
                           bool enable_precise_upscale) {
  return cv::makePtr<SiftImpl>(Params{nfeatures, nOctaveLayers, contrastThreshold, edgeThreshold,
                                      sigma, isByteType(descriptorType), enable_precise_upscale});
}

cv::Ptr<SIFT> SIFT::createFast(int nfeatures, int descriptorType) {
  Params params;
  params.maxFeatures = nfeatures;
  params.byteDescriptors = isByteType(descriptorType);
  params.imageScale = kFastImageScale;
  params.filterScale = kFastFilterScale;
  return cv::makePtr<SiftImpl>(params);
}

}  // namespace annex
