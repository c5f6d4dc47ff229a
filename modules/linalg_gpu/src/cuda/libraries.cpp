#include "cuda/libraries.hpp"

#include <algorithm>
#include <climits>

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <annex/detail/cuda/runtime.hpp>
#include <annex/detail/device_array.hpp>
#include <annex/detail/error.hpp>

namespace annex::linalg::cuda {
namespace {

using detail::Context;
using detail::Failure;

// The batched routines put the matrices along a grid dimension of 16 bits.
constexpr int kMostPerCall = 32768;
// Above this order one matrix fills the GPU, and the batched routines are slower.
constexpr int kLargestBatchedOrder = 1024;

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  static_cast<void>(cudaGetLastError());
  detail::raise(status == CUBLAS_STATUS_ALLOC_FAILED ? Failure::OutOfMemory : Failure::Gpu,
                detail::concat("cuBLAS failed: ", cublasGetStatusString(status)));
}

void check(cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  static_cast<void>(cudaGetLastError());
  if (status == CUSOLVER_STATUS_ALLOC_FAILED)
    detail::raise(Failure::OutOfMemory, "cuSOLVER failed: out of memory");
  detail::raise(Failure::Gpu, detail::concat("cuSOLVER failed with status ", status));
}

template <typename Object, auto Create, auto SetStream, auto Destroy>
struct Handle {
  explicit Handle(const Context& context) {
    Object* created = nullptr;
    check(Create(&created));
    object.reset(created);
    check(SetStream(created, detail::cudaStreamOf(context)));
  }

  std::unique_ptr<Object, decltype(Destroy)> object{nullptr, Destroy};
};

cublasHandle_t blas(Context& context) {
  using Blas = Handle<cublasContext, cublasCreate, cublasSetStream, cublasDestroy>;
  return context.attached<Blas>().object.get();
}

cusolverDnHandle_t solver(Context& context) {
  using Solver =
      Handle<cusolverDnContext, cusolverDnCreate, cusolverDnSetStream, cusolverDnDestroy>;
  return context.attached<Solver>().object.get();
}

// Calls the routine for T.
template <typename T, typename Single, typename Double, typename... Arguments>
void call(Single single, Double twice, Arguments... arguments) {
  if constexpr (std::is_same_v<T, float>) {
    check(single(arguments...));
  } else {
    check(twice(arguments...));
  }
}

template <typename T>
int leading(View<T> view) {
  detail::require(view.step / sizeof(T) <= INT_MAX, "cholesky: the pitch is too large for cuBLAS");
  return static_cast<int>(view.step / sizeof(T));
}

template <typename T>
detail::Array<T*> addressesOf(Context& context, View<T> batch, int order) {
  const int count = batch.rows / order;
  detail::Array<T*> addresses(context, count);
  listAddresses(batch.data, batch.step * order, count,
                reinterpret_cast<void**>(const_cast<std::remove_const_t<T>**>(addresses.data())),
                detail::cudaStreamOf(context));
  return addresses;
}

template <typename T>
constexpr T kOne = 1;
template <typename T>
constexpr T kMinusOne = -1;
template <typename T>
constexpr T kZero = 0;

constexpr cublasFillMode_t kOurLower = CUBLAS_FILL_MODE_UPPER;

}  // namespace

template <typename T>
void Libraries<T>::update(Context& context, View<const T> panel, View<T> target, int count,
                          int order) {
  // Up to this width a second launch costs more than the corner above the diagonal.
  const int skipped = target.cols > kWidestCorner ? target.cols : 0;
  const int ld = leading(target);
  const auto stride = static_cast<long long>(ld) * order;
  for (int i = 0; i < count && skipped > 0; ++i) {
    call<T>(cublasSsyrk, cublasDsyrk, blas(context), kOurLower, CUBLAS_OP_T, target.cols,
            panel.cols, &kMinusOne<T>, panel.data + i * stride, ld, &kOne<T>,
            target.data + i * stride, ld);
  }
  if (skipped == target.rows) return;
  call<T>(cublasSgemmStridedBatched, cublasDgemmStridedBatched, blas(context), CUBLAS_OP_T,
          CUBLAS_OP_N, target.cols, target.rows - skipped, panel.cols, &kMinusOne<T>, panel.data,
          ld, stride, panel.row(skipped), ld, stride, &kOne<T>, target.row(skipped), ld, stride,
          count);
}

template <typename T>
void Libraries<T>::solve(Context& context, View<const T> factor, View<T> x) {
  const int order = factor.cols;
  const int count = factor.rows / order;
  if (count > 1 && order <= kLargestBatchedOrder) {
    const detail::Array<const T*> factors = addressesOf(context, factor, order);
    const detail::Array<T*> sides = addressesOf(context, x, order);
    for (int first = 0; first < count; first += kMostPerCall) {
      for (const cublasOperation_t operation : {CUBLAS_OP_N, CUBLAS_OP_T}) {
        call<T>(cublasStrsmBatched, cublasDtrsmBatched, blas(context), CUBLAS_SIDE_RIGHT, kOurLower,
                operation, CUBLAS_DIAG_NON_UNIT, x.cols, order, &kOne<T>, factors.data() + first,
                leading(factor), sides.data() + first, leading(x),
                std::min(kMostPerCall, count - first));
      }
    }
    return;
  }
  for (int first = 0; first < factor.rows; first += order) {
    for (const bool forward : {true, false}) {
      if (x.cols == 1) {
        call<T>(cublasStrsv, cublasDtrsv, blas(context), kOurLower,
                forward ? CUBLAS_OP_T : CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT, order, factor.row(first),
                leading(factor), x.row(first), leading(x));
      } else {
        call<T>(cublasStrsm, cublasDtrsm, blas(context), CUBLAS_SIDE_RIGHT, kOurLower,
                forward ? CUBLAS_OP_N : CUBLAS_OP_T, CUBLAS_DIAG_NON_UNIT, x.cols, order, &kOne<T>,
                factor.row(first), leading(factor), x.row(first), leading(x));
      }
    }
  }
}

template <typename T>
void Libraries<T>::crossProduct(Context& context, View<const T> a, View<const T> b, View<T> out) {
  call<T>(cublasSgemm, cublasDgemm, blas(context), CUBLAS_OP_N, CUBLAS_OP_T, b.cols, a.cols, a.rows,
          &kOne<T>, b.data, leading(b), a.data, leading(a), &kZero<T>, out.data, leading(out));
}

template <typename T>
void Libraries<T>::subtractProduct(Context& context, View<const T> a, View<const T> x,
                                   View<T> residual) {
  if (x.cols == 1) {
    call<T>(cublasSsymv, cublasDsymv, blas(context), kOurLower, a.rows, &kMinusOne<T>, a.data,
            leading(a), x.data, leading(x), &kOne<T>, residual.data, leading(residual));
  } else {
    call<T>(cublasSsymm, cublasDsymm, blas(context), CUBLAS_SIDE_RIGHT, kOurLower, x.cols, a.rows,
            &kMinusOne<T>, a.data, leading(a), x.data, leading(x), &kOne<T>, residual.data,
            leading(residual));
  }
}

template <typename T>
void Libraries<T>::factorUpper(Context& context, View<T> batch, int* info) {
  constexpr cublasFillMode_t kOurUpper = CUBLAS_FILL_MODE_LOWER;
  const int order = batch.cols;
  const int count = batch.rows / order;
  if (count > 1 && order <= kLargestBatchedOrder) {
    const detail::Array<T*> matrices = addressesOf(context, batch, order);
    for (int first = 0; first < count; first += kMostPerCall) {
      call<T>(cusolverDnSpotrfBatched, cusolverDnDpotrfBatched, solver(context), kOurUpper, order,
              matrices.data() + first, leading(batch), info + first,
              std::min(kMostPerCall, count - first));
    }
    return;
  }
  const cudaDataType type = std::is_same_v<T, float> ? CUDA_R_32F : CUDA_R_64F;
  size_t deviceBytes = 0;
  size_t hostBytes = 0;
  check(cusolverDnXpotrf_bufferSize(solver(context), nullptr, kOurUpper, order, type, batch.data,
                                    leading(batch), type, &deviceBytes, &hostBytes));
  const detail::Buffer deviceWork(context, deviceBytes + 1);
  std::vector<char> hostWork(hostBytes);
  for (int i = 0; i < count; ++i) {
    check(cusolverDnXpotrf(solver(context), nullptr, kOurUpper, order, type, batch.row(i * order),
                           leading(batch), type, deviceWork.data(), deviceBytes, hostWork.data(),
                           hostBytes, info + i));
  }
  if (hostBytes > 0) context.synchronize();
}

template struct Libraries<float>;
template struct Libraries<double>;

}  // namespace annex::linalg::cuda
