#include "sift/plan.hpp"

#include <algorithm>
#include <cmath>

#include <opencv2/imgproc.hpp>

#include <annex/detail/error.hpp>

namespace annex::sift {
namespace {

using detail::require;

constexpr int kMaxLayers = 64;
constexpr double kWidestSigma = kMaxRadius / 4.0;  // filters end at four sigma

// The blur that takes layer - 1 to `layer`.
double sigmaStep(double sigma, int layers, int layer) {
  const double factor = std::pow(2.0, 1.0 / layers);
  const double before = std::pow(factor, layer - 1) * sigma;
  const double after = before * factor;
  return std::sqrt(after * after - before * before);
}

// The taps that cv::GaussianBlur uses on floats.
Taps tapsFor(double sigma) {
  Taps taps{};
  taps.radius = (cvRound(sigma * 8 + 1) | 1) / 2;
  const cv::Mat_<float> kernel = cv::getGaussianKernel(2 * taps.radius + 1, sigma, CV_32F);
  std::copy_n(kernel[taps.radius], taps.radius + 1, taps.weights);
  return taps;
}

// The blur that makes the first plane. The image is assumed to have a blur of half a pixel already.
// The arithmetic is in float, as in OpenCV.
double firstSigma(double sigma, double imageScale) {
  const auto wanted = static_cast<float>(sigma);
  const auto present = static_cast<float>(0.5 * imageScale);
  return std::sqrt(std::max(wanted * wanted - present * present, 0.01F));
}

}  // namespace

void validate(const Params& params) {
  detail::requireRange("SIFT", "nOctaveLayers", params.layers, 1, kMaxLayers);
  detail::requireRange("SIFT", "contrastThreshold", params.contrastThreshold, -1e12, 1e12);
  detail::requireRange("SIFT", "edgeThreshold", params.edgeThreshold, -1e12, 1e12);
  detail::requireRange("SIFT", "imageScale", params.imageScale, 0.5, 2);
  detail::requireRange("SIFT", "filterScale", params.filterScale, 0.25, 1);
  const double widest = std::max(1.0, sigmaStep(1, params.layers, params.layers + 2));
  require(params.sigma >= 0.01 && params.sigma * widest <= kWidestSigma, "SIFT: sigma is ",
          params.sigma, " but with nOctaveLayers = ", params.layers, " must be from 0.01 to ",
          kWidestSigma / widest);
}

const std::vector<Taps>& Planner::filtersFor(double sigma, int layers, double imageScale) {
  if (const std::tuple key(sigma, layers, imageScale); key != filtersKey_) {
    std::vector<Taps> filters{tapsFor(firstSigma(sigma, imageScale))};
    for (int layer = 1; layer < layers + 3; ++layer)
      filters.push_back(tapsFor(sigmaStep(sigma, layers, layer)));
    filters_ = std::move(filters);
    filtersKey_ = key;
  }
  return filters_;
}

Plan Planner::plan(const Params& params, int width, int height, double imageScale, int octaves) {
  Plan plan;
  ScaleSpace& space = plan.space;
  const bool doubled = imageScale == 2;
  const auto step = static_cast<float>(1 / imageScale);
  space.layers = params.layers;
  space.firstOctave = doubled ? -1 : 0;
  space.resampling = {step, doubled && params.preciseUpscale ? 0 : 0.5F * step - 0.5F};
  space.reportedOrigin = doubled ? 0 : space.resampling.origin;

  int w = std::max(1, cvRound(width * imageScale));
  int h = std::max(1, cvRound(height * imageScale));
  while (octaves == kAllOctaves ? std::min(w, h) > 2 * kBorder : space.octaveCount < octaves) {
    require(std::min(w, h) > 0, "SIFT: a keypoint has octave ", octaves - 1 + space.firstOctave,
            " but a ", width, "x", height, " image has none above ",
            space.octaveCount - 1 + space.firstOctave);
    const int pitch = roundUp(w, 32);
    space.octaves[space.octaveCount++] = {plan.floats, w, h, pitch};
    plan.floats += static_cast<size_t>(pitch) * h * (params.layers + 3);
    w /= 2;
    h /= 2;
  }

  const double sigma = params.sigma * params.filterScale;
  plan.filters = filtersFor(sigma, params.layers, imageScale);
  plan.thresholds = {static_cast<float>(std::floor(0.5 * std::max(params.contrastThreshold, 0.0) /
                                                   params.layers * 255)),
                     static_cast<float>(params.contrastThreshold),
                     static_cast<float>(params.edgeThreshold), static_cast<float>(sigma),
                     params.preferLarge};
  return plan;
}

}  // namespace annex::sift
