// The array arguments of the batches.
#pragma once

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>

#include "job.hpp"

namespace annex::geometry {

// An input whose rows are a T each, on the stream's back end.
template <typename T>
struct Rows {
  // Takes a matrix with that many values in a row, or a vector of elements with that many channels.
  Rows(cv::InputArray array, int depth, const char* owner, const char* name, Stream& stream) {
    if (array.empty()) return;
    const int width = sizeof(T) / CV_ELEM_SIZE1(depth);
    const bool isVector = array.rows() == 1 && array.channels() == width;
    detail::require(
        array.depth() == depth && (isVector || array.cols() * array.channels() == width), owner,
        ": ", name, " is ", detail::sizeText(array.size()), " ", cv::typeToString(array.type()),
        " but must have ", width, " values of ", cv::depthToString(depth), " in a row");
    const auto rowsOf = [&](const auto& source) {
      return View<const T>{reinterpret_cast<const T*>(source.data),
                           isVector ? sizeof(T) : size_t{source.step},
                           isVector ? source.cols : source.rows, 1};
    };
    if (!detail::onDevice(array)) onHost = rowsOf(host = array.getMat());
    view = rowsOf(mat = detail::acquireInput(array, stream, name));
  }

  cv::Mat host;
  GpuMat mat;
  View<const T> onHost;  // null for a device array
  View<const T> view;
};

inline void validateCameras(View<const Camera> cameras, const char* owner) {
  for (int i = 0; i < cameras.rows; ++i) {
    const cv::Matx33d matrix(cameras(i, 0).at);
    detail::require(cameras(i, 0).isKnown() || matrix == cv::Matx33d::zeros(), owner, ": camera ",
                    i,
                    " must be finite with positive focal lengths, or all zeros if it is unknown");
  }
}

}  // namespace annex::geometry
