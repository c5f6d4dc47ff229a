// Packs requests and results for another rank, which runs the same build on the same architecture.
#pragma once

#include <cstring>
#include <string_view>
#include <type_traits>

#include "types.hpp"

namespace annex::collection {

// Appends values to a message, or reads them from one in the same order.
template <bool Reads>
class Archive {
 public:
  explicit Archive(std::string& message) : message_(message) {}

  template <typename... Values>
  void operator()(Values&... values) {
    (transfer(const_cast<std::remove_const_t<Values>&>(values)), ...);
  }

 private:
  void transfer(void* data, size_t bytes) {
    if (bytes == 0) return;
    if constexpr (Reads) {
      CV_Assert(bytes <= message_.size() - read_);
      std::memcpy(data, &message_[read_], bytes);
      read_ += bytes;
    } else {
      message_.append(static_cast<const char*>(data), bytes);
    }
  }

  template <typename T>
  void transfer(T& value) {
    static_assert(std::is_trivially_destructible_v<T>, "a type that owns memory needs an overload");
    transfer(&value, sizeof value);
  }

  template <typename List>
  void transferList(List& list) {
    size_t size = list.size();
    transfer(size);
    if constexpr (Reads) list.resize(size);
    if constexpr (std::is_trivially_destructible_v<typename List::value_type>) {
      transfer(list.data(), size * sizeof list[0]);
    } else {
      for (auto& item : list) transfer(item);
    }
  }

  template <typename T>
  void transfer(std::vector<T>& list) {
    transferList(list);
  }
  void transfer(std::string& text) { transferList(text); }

  // It must be continuous.
  void transfer(cv::Mat& mat) {
    cv::Vec3i shape(mat.rows, mat.cols, mat.type());
    transfer(shape);
    if constexpr (Reads) mat.create(shape[0], shape[1], shape[2]);
    transfer(mat.data, mat.total() * mat.elemSize());
  }

  void transfer(Photo& v) { (*this)(v.name, v.path, v.maskPath, v.bytes); }
  void transfer(Shot& v) {
    (*this)(v.size, v.focalLength, v.isTrusted, v.isCropped, v.cameraKey, v.gps);
  }
  void transfer(Features& v) { (*this)(v.keypoints, v.descriptors); }
  void transfer(Extraction& v) { (*this)(v.damage, v.hasMorePictures, v.shot, v.features); }
  void transfer(Camera& v) { (*this)(v.model, v.size, v.parameters, v.hasKnownFocalLength); }
  void transfer(Image& v) { (*this)(v.id, v.name, v.camera); }
  void transfer(MatchTask& v) { (*this)(v.images, v.pairs); }
  void transfer(PairResult& v) {
    (*this)(v.matches, v.inliers, v.candidates, v.geometry, v.stillness);
  }

  std::string& message_;
  size_t read_ = 0;
};

}  // namespace annex::collection
