#include "arguments.hpp"

#include <annex/detail/error.hpp>

namespace annex::linalg {

using detail::reject;
using detail::require;

void requireFloating(int type, const char* name) {
  if (type == CV_32F || type == CV_64F) return;
  reject(name, " is ", cv::typeToString(type), " but must be CV_32FC1 or CV_64FC1");
}

void requireValid(const CholeskyOptions& options) {
  detail::requireRange("cholesky", "options.method", static_cast<int>(options.method), 0, 3);
  detail::requireRange("cholesky", "options.blocks", options.blocks, 0, 65535);
  const auto requireWarps = [](const char* name, int value, int most) {
    require(value >= 0 && value <= most && value % 32 == 0, "cholesky: options.", name, " is ",
            value, " but must be a multiple of 32 up to ", most);
  };
  requireWarps("threads", options.threads, 512);
  requireWarps("tile", options.tile, 128);
  require(options.method != CholeskyOptions::Method::CuSolver ||
              options.blocks + options.threads + options.tile == 0,
          "cholesky: cuSOLVER takes no blocks, threads or tile");
}

Input::Input(cv::InputArray array, Stream& stream, std::string ownName)
    : name_(std::move(ownName)) {
  if (array.empty()) return;
  const char* name = name_.c_str();
  requireFloating(array.type(), name);
  if (detail::onDevice(array)) {
    mat_ = detail::acquireInput(array, stream, name);
    return;
  }
  kept_ = array.getMat();
  if (detail::isList(array)) kept_ = kept_.reshape(1, static_cast<int>(kept_.total()));
  mat_ = detail::acquireInput(kept_, stream, name);
}

int Input::batch() const {
  if (mat_.empty()) return 0;
  require(mat_.rows % mat_.cols == 0, name_, " has ", mat_.rows, " rows and ", mat_.cols,
          " columns but must be square, or square matrices one below the other");
  return mat_.rows / mat_.cols;
}

void Input::requireSquare() const {
  require(mat_.rows == mat_.cols, name_, " has ", mat_.rows, " rows and ", mat_.cols,
          " columns but must be square");
}

void Input::requireRightSideOf(const Input& matrix) const {
  if (mat_.empty() && matrix.mat_.empty()) return;
  require(mat_.rows == matrix.mat_.rows, name_, " has ", mat_.rows, " rows but the matrix has ",
          matrix.mat_.rows);
  if (mat_.type() == matrix.mat_.type()) return;
  reject(name_, " is ", cv::typeToString(mat_.type()), " but the matrix is ",
         cv::typeToString(matrix.mat_.type()));
}

Result::Result(cv::OutputArray array, cv::Size size, int type, Stream& stream, const char* name)
    : target_(targetFor(array, size, type, stream, name)),
      output_(target_, size, type, stream, name) {}

cv::_OutputArray Result::targetFor(cv::OutputArray array, cv::Size size, int type, Stream& stream,
                                   const char* name) {
  require(array.needed(), name, " is noArray() but must be an array");
  if (!array.isMat()) return array;
  if (array.fixedSize() && array.size() != size)
    reject(name, " is fixed at ", detail::sizeText(array.size()), " but must be ",
           detail::sizeText(size));
  if (array.fixedType() && array.type() != type)
    reject(name, " is fixed as ", cv::typeToString(array.type()), " but must be ",
           cv::typeToString(type));
  if (stream.backend() != Backend::CPU) return array;
  array.create(size, type);
  const cv::Mat host = array.getMat();
  shared_ = GpuMat(size.height, size.width, type, host.data,
                   host.isContinuous() ? size.width * host.elemSize() : host.step);
  return shared_;
}

Status::Status(cv::OutputArray array, int count, Stream& stream, const char* owner)
    : owner_(owner),
      result_(array.needed() ? array : cv::_OutputArray(own_), {1, count}, CV_32S, stream,
              (std::string(owner) + ": status").c_str()) {}

void Status::finish(const char* fault) {
  result_.finish();
  const auto bad = std::find_if(own_.begin(), own_.end(), [](int pivot) { return pivot != 0; });
  if (bad == own_.end()) return;
  reject(owner_, ": matrix ", bad - own_.begin(), " is not positive definite: pivot ", *bad,
         " (in row ", *bad - 1, ") ", fault);
}

}  // namespace annex::linalg
