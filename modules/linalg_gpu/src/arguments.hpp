// Checks the public functions' arguments and brings them to the back end.
#pragma once

#include <annex/detail/arrays.hpp>

#include "engine.hpp"

namespace annex::linalg {

void requireFloating(int type, const char* name);
void requireValid(const CholeskyOptions& options);

// A CV_32F or CV_64F argument. It stays readable even if it is also an output that is resized.
class Input {
 public:
  Input(cv::InputArray array, Stream& stream, std::string ownName);

  const GpuMat& mat() const { return mat_; }
  // Throws unless the rows are a whole number of square matrices. Returns that number.
  int batch() const;
  void requireSquare() const;
  void requireRightSideOf(const Input& matrix) const;

 private:
  std::string name_;
  cv::Mat kept_;
  GpuMat mat_;
};

// Like detail::Output, except that the CPU back end writes straight into a cv::Mat, without a copy.
class Result {
 public:
  Result(cv::OutputArray array, cv::Size size, int type, Stream& stream, const char* name);

  GpuMat& mat() { return output_.mat(); }
  void finish() { output_.finish(); }

 private:
  cv::_OutputArray targetFor(cv::OutputArray array, cv::Size size, int type, Stream& stream,
                             const char* name);

  GpuMat shared_;
  cv::_OutputArray target_;
  detail::Output output_;
};

// The status argument of a batch.
class Status {
 public:
  Status(cv::OutputArray array, int count, Stream& stream, const char* owner);

  View<int> view() { return detail::viewOf<int>(result_.mat()); }
  // If the caller gave no array, blocks and throws at the first bad pivot, with its `fault`.
  void finish(const char* fault);

 private:
  const char* owner_;
  std::vector<int> own_;
  Result result_;
};

// Calls body(engine, context, zero of the element type).
template <typename Body>
void withEngine(int type, const Stream& stream, Body body) {
  Context& context = detail::contextOf(stream);
  if (type == CV_32F) {
    body(enginesOf(context).floats, context, 0.0F);
  } else {
    body(enginesOf(context).doubles, context, 0.0);
  }
}

}  // namespace annex::linalg
