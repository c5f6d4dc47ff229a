#include <annex/features2d_gpu.hpp>

#include "arrays.hpp"
#include "module.hpp"

namespace annex::python {
namespace {

// Keypoints with the bytes of cv::KeyPoint, and descriptors.
using Features = std::pair<Array, Array>;

class Sift {
 public:
  Sift(int features, int layers, double contrast, double edge, double sigma, int type, bool precise)
      : sift_(SIFT::create(features, layers, contrast, edge, sigma, type, precise)) {}
  Sift(int features, int type) : sift_(SIFT::createFast(features, type)) {}

  SIFT& sift() const { return *sift_; }

  Features detect(const Array& image, const Array& mask, bool describes, Queue& queue) const {
    if (queue.keepsResults() && describes) {
      const GpuFeatures found =
          sift_->detectAndComputeOnDevice(image.in(), mask.in(), queue.stream());
      return {queue.give(found.keypoints), queue.give(found.descriptors)};
    }
    std::vector<cv::KeyPoint> keypoints;
    Array descriptors = queue.output();
    sift_->detectAndCompute(image.in(), mask.in(), keypoints,
                            describes ? descriptors.out() : cv::_OutputArray(), false,
                            queue.stream());
    return {queue.give(rowsOf(keypoints, CV_32F)), std::move(descriptors)};
  }

  Array compute(const Array& image, const Array& rows, Queue& queue) const {
    std::vector<cv::KeyPoint> keypoints = keypointsOf(rows, queue);
    return queue.result([&](cv::OutputArray descriptors) {
      sift_->detectAndCompute(image.in(), cv::noArray(), keypoints, descriptors, true,
                              queue.stream());
    });
  }

 private:
  cv::Ptr<SIFT> sift_;
};

template <typename Value>
void addSetting(nb::class_<Sift>& type, const char* name, Value (SIFT::*get)() const,
                void (SIFT::*set)(Value)) {
  type.def_prop_rw(
      name, [get](const Sift& self) { return (self.sift().*get)(); },
      [set](Sift& self, Value value) { (self.sift().*set)(value); });
}

}  // namespace

void bindFeatures(nb::module_& module) {
  nb::class_<Sift> type(module, "Sift");
  type.def(nb::init<int, int, double, double, double, int, bool>())
      .def(nb::init<int, int>())
      .def("detect", &Sift::detect, WithoutGil())
      .def("compute", &Sift::compute, WithoutGil())
      .def("clear", [](Sift& self) { self.sift().clear(); }, WithoutGil());
  addSetting(type, "features", &SIFT::getNFeatures, &SIFT::setNFeatures);
  addSetting(type, "layers", &SIFT::getNOctaveLayers, &SIFT::setNOctaveLayers);
  addSetting(type, "contrast", &SIFT::getContrastThreshold, &SIFT::setContrastThreshold);
  addSetting(type, "edge", &SIFT::getEdgeThreshold, &SIFT::setEdgeThreshold);
  addSetting(type, "sigma", &SIFT::getSigma, &SIFT::setSigma);
  addSetting(type, "image_scale", &SIFT::getImageScale, &SIFT::setImageScale);
  addSetting(type, "filter_scale", &SIFT::getFilterScale, &SIFT::setFilterScale);
  addSetting(type, "root", &SIFT::getRootSift, &SIFT::setRootSift);
  addSetting(type, "upright", &SIFT::getUpright, &SIFT::setUpright);
  addSetting(type, "prefers_large", &SIFT::getPreferLarge, &SIFT::setPreferLarge);
}

}  // namespace annex::python
