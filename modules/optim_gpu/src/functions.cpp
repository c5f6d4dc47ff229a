#include "functions.hpp"

#include <annex/detail/arrays.hpp>
#include <annex/detail/device_array.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/parallel_for.hpp>

#include "stepper.hpp"
#include "test_functions.hpp"

namespace annex {
namespace optim {
namespace {

void requireShape(const char* owner, size_t dims, int type) {
  detail::requireRange(owner, "the number of dimensions", static_cast<double>(dims), 1, kMaxDims);
  if (type != CV_32F && type != CV_64F)
    detail::reject(owner, ": type is ", cv::typeToString(type), " but must be CV_32F or CV_64F");
}

struct CallbackFunction final : BatchFunction {
  int getDims() const override { return dims; }

  double calc(const double* x) const override {
    cv::Mat values;
    cv::Mat(1, dims, CV_64F, const_cast<double*>(x)).convertTo(values, type);
    GpuMat costs(1, 1, type);
    callback(GpuMat(values), costs, Stream::Null());
    costs.download(values);
    return cv::sum(values)[0];
  }

  int dims = 0;
  int type = 0;
  Callback callback;
};

#ifdef ANNEX_WITH_CUDA
// Keeps the shift on the device for as long as its kernels are in use.
template <typename T>
class ShiftedLauncher final : public Launcher<T> {
 public:
  ShiftedLauncher(int kind, const std::vector<T>& shift, Stream& stream)
      : shift_(detail::contextOf(stream), shift),
        kernels_(launcherFor(TestFunctor<T>{kind, shift_.data()})) {}

  int blocksPerMultiprocessor(Method method, int& blocks) const override {
    return kernels_->blocksPerMultiprocessor(method, blocks);
  }
  int launch(const Job<T>& job, void* stream) const override {
    return kernels_->launch(job, stream);
  }
  int evaluate(const PointBatch<T>& batch, void* stream) const override {
    return kernels_->evaluate(batch, stream);
  }

 private:
  detail::Array<T> shift_;
  std::unique_ptr<Launcher<T>> kernels_;
};
#endif

template <typename T>
class BuiltIn final : public TestFunction, public Fused<T> {
 public:
  BuiltIn(Kind kind, const std::vector<double>& shift)
      : kind_(static_cast<int>(kind)), shift_(shift.begin(), shift.end()) {}

  int getDims() const override { return static_cast<int>(shift_.size()); }
  double calc(const double* x) const override {
    return evaluate(std::vector<T>(x, x + getDims()).data());
  }
  T evaluate(const T* x) const override {
    return TestFunctor<T>{kind_, shift_.data()}(x, getDims(), Team());
  }
  std::unique_ptr<Launcher<T>> launcher([[maybe_unused]] Stream& stream) const override {
#ifdef ANNEX_WITH_CUDA
    return std::make_unique<ShiftedLauncher<T>>(kind_, shift_, stream);
#else
    return nullptr;
#endif
  }

 private:
  int kind_;
  std::vector<T> shift_;
};

}  // namespace

int typeOf(const Function& function) {
  if (const auto* batched = dynamic_cast<const CallbackFunction*>(&function)) return batched->type;
  return dynamic_cast<const Fused<float>*>(&function) != nullptr ? CV_32F : CV_64F;
}

template <typename T>
BatchFunction::Callback callbackOf(const Function& function, [[maybe_unused]] Stream& stream,
                                   const std::string& owner) {
  if (const auto* batched = dynamic_cast<const CallbackFunction*>(&function)) {
    detail::require(batched->type == cv::traits::Type<T>::value, owner,
                    ": a BatchFunction that is a constraint must have the objective's type");
    return std::cref(batched->callback);
  }
  if (const Fused<T>* fused = fusedOf<T>(function)) {
#ifdef ANNEX_WITH_CUDA
    if (stream.backend() == Backend::CUDA) return cudaCallbackOf(*fused, stream);
#endif
    return [fused](const GpuMat& candidates, GpuMat& costs, Stream&) {
      detail::parallelFor(candidates.rows,
                          [&](int i) { *costs.ptr<T>(i) = fused->evaluate(candidates.ptr<T>(i)); });
    };
  }
  return [&function](const GpuMat& candidates, GpuMat& costs, Stream& queue) {
    const cv::Mat_<double> points = detail::onHost(candidates, queue);
    cv::Mat_<T> values(points.rows, 1);
    for (int i = 0; i < points.rows; ++i) values(i) = static_cast<T>(function.calc(points[i]));
    costs.upload(values, queue);
  };
}

template BatchFunction::Callback callbackOf<float>(const Function&, Stream&, const std::string&);
template BatchFunction::Callback callbackOf<double>(const Function&, Stream&, const std::string&);

cv::Mat onHost(cv::InputArray array) {
  return detail::onDevice(array) ? detail::onHost(array, Stream::Null()) : array.getMat();
}

std::vector<double> valuesOf(cv::InputArray array, const char* name) {
  if (array.empty()) return {};
  const cv::Mat host = onHost(array);
  detail::require(host.channels() == 1 && host.dims <= 2 && (host.rows == 1 || host.cols == 1),
                  name, " must be one row or column of one channel");
  const cv::Mat_<double> values = host;
  return {values.begin(), values.end()};
}

}  // namespace optim

cv::Ptr<BatchFunction> BatchFunction::create(int dims, int type, Callback callback) {
  optim::requireShape("BatchFunction", std::max(dims, 0), type);
  detail::require(callback != nullptr, "BatchFunction: the callback is empty");
  const auto function = cv::makePtr<optim::CallbackFunction>();
  function->dims = dims;
  function->type = type;
  function->callback = std::move(callback);
  return function;
}

cv::Ptr<TestFunction> TestFunction::create(Kind kind, cv::InputArray shift, int type) {
  const std::vector<double> values = optim::valuesOf(shift, "TestFunction: shift");
  optim::requireShape("TestFunction", values.size(), type);
  detail::requireRange("TestFunction", "kind", static_cast<int>(kind), 0, 4);
  if (type == CV_32F) return cv::makePtr<optim::BuiltIn<float>>(kind, values);
  return cv::makePtr<optim::BuiltIn<double>>(kind, values);
}

}  // namespace annex
