#include "cuda/libraries.hpp"

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <mutex>

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <annex/detail/cuda/runtime.hpp>
#include <annex/detail/device_array.hpp>
#include <annex/detail/dynamic_library.hpp>
#include <annex/detail/error.hpp>

namespace annex::linalg::cuda {
namespace {

using detail::concat;
using detail::Context;
using detail::DynamicLibrary;
using detail::Failure;

// The batched routines put the matrices along a grid dimension of 16 bits.
constexpr int kMostPerCall = 32768;
// Above this order one matrix fills the GPU, and the batched routines are slower.
constexpr int kLargestBatchedOrder = 1024;

// The two libraries take most of a gigabyte, so each is loaded only when a call needs it. Like the
// library itself, the object is never destroyed.
const DynamicLibrary& cublasLibrary() {
  static const auto& library =
      *new DynamicLibrary(concat("libcublas.so.", CUBLAS_VER_MAJOR),
                          "Cholesky of this size on the GPU", ANNEX_CUDA_LIBRARY_DIR);
  return library;
}

const DynamicLibrary& cusolverLibrary() {
  static const auto& library = *new DynamicLibrary(concat("libcusolver.so.", CUSOLVER_VER_MAJOR),
                                                   "the method CuSolver", ANNEX_CUDA_LIBRARY_DIR);
  return library;
}

// A library's function, which is looked up once.
#define ANNEX_CACHED_FUNCTION(library, name)                       \
  [] {                                                             \
    static const auto function = ANNEX_FUNCTION_OF(library, name); \
    return function;                                               \
  }()
#define ANNEX_CUBLAS(name) ANNEX_CACHED_FUNCTION(cublasLibrary(), name)
#define ANNEX_CUSOLVER(name) ANNEX_CACHED_FUNCTION(cusolverLibrary(), name)

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  detail::raise(status == CUBLAS_STATUS_ALLOC_FAILED ? Failure::OutOfMemory : Failure::Gpu,
                concat("cuBLAS failed: ", ANNEX_CUBLAS(cublasGetStatusString)(status)));
}

void check(cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  if (status == CUSOLVER_STATUS_ALLOC_FAILED)
    detail::raise(Failure::OutOfMemory, "cuSOLVER failed: out of memory");
  detail::raise(Failure::Gpu, concat("cuSOLVER failed with status ", status));
}

// The libraries' exit handlers can run before the destructor of a static Stream, and after them a
// handle must be left alone. Ours is registered later than theirs, so it runs first.
std::atomic<bool> isExiting = false;

// A queue's handle of one library.
template <typename Object>
struct Handle {
  explicit Handle(const Context& /*context*/) {}

  // The stream is set every time, as that of a wrapped queue changes.
  template <typename Create, typename SetStream, typename Destroy>
  Object* on(const Context& context, Create create, SetStream setStream, Destroy destroy) {
    const std::scoped_lock lock(mutex);
    if (!object) {
      Object* made = nullptr;
      check(create(&made));
      [[maybe_unused]] static const int registered = std::atexit([] { isExiting = true; });
      object.reset(made, [destroy, device = context.device()](Object* used) {
        if (isExiting) return;
        detail::callQuietly(device, [&] {
          destroy(used);
          return cudaSuccess;
        });
      });
    }
    check(setStream(object.get(), detail::cudaStreamOf(context)));
    return object.get();
  }

  std::mutex mutex;
  std::shared_ptr<Object> object;
};

cublasHandle_t blas(Context& context) {
  return context.attached<Handle<cublasContext>>().on(context, ANNEX_CUBLAS(cublasCreate),
                                                      ANNEX_CUBLAS(cublasSetStream),
                                                      ANNEX_CUBLAS(cublasDestroy));
}

cusolverDnHandle_t solver(Context& context) {
  return context.attached<Handle<cusolverDnContext>>().on(context, ANNEX_CUSOLVER(cusolverDnCreate),
                                                          ANNEX_CUSOLVER(cusolverDnSetStream),
                                                          ANNEX_CUSOLVER(cusolverDnDestroy));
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
    call<T>(ANNEX_CUBLAS(cublasSsyrk), ANNEX_CUBLAS(cublasDsyrk), blas(context), kOurLower,
            CUBLAS_OP_T, target.cols, panel.cols, &kMinusOne<T>, panel.data + i * stride, ld,
            &kOne<T>, target.data + i * stride, ld);
  }
  if (skipped == target.rows) return;
  call<T>(ANNEX_CUBLAS(cublasSgemmStridedBatched), ANNEX_CUBLAS(cublasDgemmStridedBatched),
          blas(context), CUBLAS_OP_T, CUBLAS_OP_N, target.cols, target.rows - skipped, panel.cols,
          &kMinusOne<T>, panel.data, ld, stride, panel.row(skipped), ld, stride, &kOne<T>,
          target.row(skipped), ld, stride, count);
}

template <typename T>
void Libraries<T>::solve(Context& context, View<const T> factor, View<T> x, Passes passes) {
  const int order = factor.cols;
  const int count = factor.rows / order;
  if (count > 1 && order <= kLargestBatchedOrder) {
    const detail::Array<const T*> factors = addressesOf(context, factor, order);
    const detail::Array<T*> sides = addressesOf(context, x, order);
    for (int first = 0; first < count; first += kMostPerCall) {
      for (const cublasOperation_t operation : {CUBLAS_OP_N, CUBLAS_OP_T}) {
        if (!(operation == CUBLAS_OP_N ? passes.forward : passes.backward)) continue;
        call<T>(ANNEX_CUBLAS(cublasStrsmBatched), ANNEX_CUBLAS(cublasDtrsmBatched), blas(context),
                CUBLAS_SIDE_RIGHT, kOurLower, operation, CUBLAS_DIAG_NON_UNIT, x.cols, order,
                &kOne<T>, factors.data() + first, leading(factor), sides.data() + first, leading(x),
                std::min(kMostPerCall, count - first));
      }
    }
    return;
  }
  for (int first = 0; first < factor.rows; first += order) {
    for (const bool forward : {true, false}) {
      if (!(forward ? passes.forward : passes.backward)) continue;
      if (x.cols == 1) {
        call<T>(ANNEX_CUBLAS(cublasStrsv), ANNEX_CUBLAS(cublasDtrsv), blas(context), kOurLower,
                forward ? CUBLAS_OP_T : CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT, order, factor.row(first),
                leading(factor), x.row(first), leading(x));
      } else {
        call<T>(ANNEX_CUBLAS(cublasStrsm), ANNEX_CUBLAS(cublasDtrsm), blas(context),
                CUBLAS_SIDE_RIGHT, kOurLower, forward ? CUBLAS_OP_N : CUBLAS_OP_T,
                CUBLAS_DIAG_NON_UNIT, x.cols, order, &kOne<T>, factor.row(first), leading(factor),
                x.row(first), leading(x));
      }
    }
  }
}

template <typename T>
void Libraries<T>::crossProduct(Context& context, View<const T> a, View<const T> b, View<T> out,
                                int count) {
  const long long rows = a.rows / count;
  call<T>(ANNEX_CUBLAS(cublasSgemmStridedBatched), ANNEX_CUBLAS(cublasDgemmStridedBatched),
          blas(context), CUBLAS_OP_N, CUBLAS_OP_T, b.cols, a.cols, a.rows / count, &kOne<T>, b.data,
          leading(b), rows * leading(b), a.data, leading(a), rows * leading(a), &kZero<T>, out.data,
          leading(out), static_cast<long long>(a.cols) * leading(out), count);
}

template <typename T>
void Libraries<T>::subtractProduct(Context& context, View<const T> a, View<const T> x,
                                   View<T> residual) {
  if (x.cols == 1) {
    call<T>(ANNEX_CUBLAS(cublasSsymv), ANNEX_CUBLAS(cublasDsymv), blas(context), kOurLower, a.rows,
            &kMinusOne<T>, a.data, leading(a), x.data, leading(x), &kOne<T>, residual.data,
            leading(residual));
  } else {
    call<T>(ANNEX_CUBLAS(cublasSsymm), ANNEX_CUBLAS(cublasDsymm), blas(context), CUBLAS_SIDE_RIGHT,
            kOurLower, x.cols, a.rows, &kMinusOne<T>, a.data, leading(a), x.data, leading(x),
            &kOne<T>, residual.data, leading(residual));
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
      call<T>(ANNEX_CUSOLVER(cusolverDnSpotrfBatched), ANNEX_CUSOLVER(cusolverDnDpotrfBatched),
              solver(context), kOurUpper, order, matrices.data() + first, leading(batch),
              info + first, std::min(kMostPerCall, count - first));
    }
    return;
  }
  const cudaDataType type = std::is_same_v<T, float> ? CUDA_R_32F : CUDA_R_64F;
  size_t deviceBytes = 0;
  size_t hostBytes = 0;
  check(ANNEX_CUSOLVER(cusolverDnXpotrf_bufferSize)(solver(context), nullptr, kOurUpper, order,
                                                    type, batch.data, leading(batch), type,
                                                    &deviceBytes, &hostBytes));
  const detail::Buffer deviceWork(context, deviceBytes + 1);
  std::vector<char> hostWork(hostBytes);
  for (int i = 0; i < count; ++i) {
    check(ANNEX_CUSOLVER(cusolverDnXpotrf)(
        solver(context), nullptr, kOurUpper, order, type, batch.row(i * order), leading(batch),
        type, deviceWork.data(), deviceBytes, hostWork.data(), hostBytes, info + i));
  }
  if (hostBytes > 0) context.synchronize();
}

template struct Libraries<float>;
template struct Libraries<double>;

}  // namespace annex::linalg::cuda
