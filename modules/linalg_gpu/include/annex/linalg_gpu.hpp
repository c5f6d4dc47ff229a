/// @file
/// Cholesky factorisation and what follows from it, in CV_32FC1 and CV_64FC1.
///
/// A batch of B matrices of order n is one array of B n rows and n columns; a single matrix is a
/// batch of one. Of a symmetric matrix or a factor only the lower triangle is read. An output may
/// be an input itself, but may not overlap one in any other way. Empty input gives empty output.
///
/// Above order 4,608, float is factored with products of split half-precision numbers on GPUs where
/// that is faster. They keep single precision; CholeskyOptions::Method::PlainFloat avoids them.
///
/// | Limit | |
/// | --- | --- |
/// | rows of a batch | 2^31 - 1 |
/// | order | what fits the memory |
#pragma once

#include <string>
#include <vector>

#include <annex/core.hpp>

namespace annex {

/// How a GPU factors. Every valid choice is accurate. The CPU checks the values and ignores them.
struct CholeskyOptions {
  enum class Method {
    Auto = 0,  ///< the fastest for the size
    Own = 1,   ///< this library's kernels, with cuBLAS for large updates
    CuSolver = 2,
    PlainFloat = 3,  ///< Own, without the split half-precision products
  };
  Method method = Method::Auto;

  /// Setting any of these three runs the tiled kernel with it. 0 leaves the choice open.
  int blocks = 0;   ///< up to 65,535
  int threads = 0;  ///< per block: a multiple of 32 up to 512
  int tile = 0;     ///< 32, 64, 96 or 128, as far as the GPU's shared memory holds it
};

/// Computes L with L L^T = src. Its upper triangle is set to 0.
///
/// `status` gets a CV_32S row per matrix: 0, or the number from 1 of the first pivot that is not
/// positive and finite. That pivot of L is then NaN, and what follows it is unspecified. Without
/// `status` the call blocks, and throws at such a pivot.
ANNEX_API void cholesky(cv::InputArray src, cv::OutputArray factor,
                        cv::OutputArray status = cv::noArray(), const CholeskyOptions& options = {},
                        Stream& stream = Stream::Null());

/// Solves L L^T x = rhs. `rhs` has the rows of `factor`, and a column per right-hand side.
ANNEX_API void choleskySolve(cv::InputArray factor, cv::InputArray rhs, cv::OutputArray x,
                             Stream& stream = Stream::Null());

/// Solves L x = rhs, or if `transposed`, L^T x = rhs.
ANNEX_API void solveTriangular(cv::InputArray factor, cv::InputArray rhs, cv::OutputArray x,
                               bool transposed = false, Stream& stream = Stream::Null());

/// The inverse of L L^T, exactly symmetric.
ANNEX_API void choleskyInvert(cv::InputArray factor, cv::OutputArray inverse,
                              Stream& stream = Stream::Null());

/// The natural logarithm of the determinant of L L^T: a CV_64F row per matrix.
ANNEX_API void choleskyLogDet(cv::InputArray factor, cv::OutputArray logDet,
                              Stream& stream = Stream::Null());

/// The flags of findStructure().
struct MatrixStructure {
  enum {
    HasLower = 1,    ///< an entry below the diagonal is not 0
    HasUpper = 2,    ///< one above it
    Asymmetric = 4,  ///< the triangles differ by more than rounding
  };
};

/// The MatrixStructure of each matrix of a batch, as a CV_32S row each. The other functions do not
/// look at the upper triangle, so this is how to check a matrix of unknown origin first.
ANNEX_API void findStructure(cv::InputArray src, cv::OutputArray structure,
                             Stream& stream = Stream::Null());

/// What a damping value lambda adds to a matrix A.
enum class Damping {
  Identity = 0,  ///< lambda I, as in Levenberg's method
  Diagonal = 1,  ///< lambda diag(A), as in Marquardt's
};

/// Factors and solves: (src + damping) x = rhs for each matrix. `damping` is one number for all, or
/// one for each matrix; on the device it is a column of the matrices' type.
///
/// `status` is as in cholesky(), but a pivot is also bad if it is rounding noise: at most
/// 2 (1 + sqrt(its number)) epsilon times its diagonal entry. Such a matrix gets x = 0.
ANNEX_API void solveBatch(cv::InputArray src, cv::InputArray rhs, cv::OutputArray x,
                          cv::OutputArray status = cv::noArray(),
                          cv::InputArray damping = cv::noArray(), Damping kind = Damping::Identity,
                          Stream& stream = Stream::Null());

/// Minimises |J x - r| for `count` matrices J of one size, one below the other. A
/// Levenberg-Marquardt step subtracts x from the parameters. Rows of zeros pad a problem that has
/// fewer residuals.
///
/// It is solveBatch() of J^T J and J^T r or, where that would lose digits, QR in double. `status`
/// is the first column, from 1, that depends on those before it to within rounding.
ANNEX_API void leastSquaresBatch(cv::InputArray jacobians, cv::InputArray residuals, int count,
                                 cv::OutputArray x, cv::OutputArray status = cv::noArray(),
                                 cv::InputArray damping = cv::noArray(),
                                 Damping kind = Damping::Identity, Stream& stream = Stream::Null());

/// cv::solve for one matrix. `flags` must be cv::DECOMP_CHOLESKY, with cv::DECOMP_NORMAL for least
/// squares. Blocks. If a pivot is bad, as in solveBatch(), sets `dst` to 0 and returns false. A
/// small system in host memory is solved on the CPU, whatever the stream. As in OpenCV, a matrix up
/// to order 3 need not be symmetric.
ANNEX_API bool solve(cv::InputArray src1, cv::InputArray src2, cv::OutputArray dst, int flags,
                     Stream& stream = Stream::Null());

/// cv::invert for one matrix. `flags` must be cv::DECOMP_CHOLESKY. Blocks. Returns 1 or, where
/// solve() would fail, sets `dst` to 0 and returns 0.
ANNEX_API double invert(cv::InputArray src, cv::OutputArray dst, int flags,
                        Stream& stream = Stream::Null());

/// What solveMixed() did.
struct Refinement {
  bool solved = false;    ///< if not, the matrix is not positive definite and x is 0
  bool fellBack = false;  ///< single precision was not enough, so it factored in double
  int iterations = 0;     ///< solves with the single-precision factor
};

/// Solves one CV_64F system from a single-precision factor, refined to the backward error of double
/// precision. Blocks.
ANNEX_API Refinement solveMixed(cv::InputArray src, cv::InputArray rhs, cv::OutputArray x,
                                Stream& stream = Stream::Null());

/// Measures CholeskyOptions, and remembers the best for each device, type and size.
class ANNEX_API CholeskyTuner : public cv::Algorithm {
 public:
  struct Trial {
    CholeskyOptions options;
    double milliseconds = 0;
  };

  static cv::Ptr<CholeskyTuner> create();
  /// Reads what save() wrote. save() takes a name in .yml, .yaml, .xml or .json, and writes through
  /// a temporary name.
  static cv::Ptr<CholeskyTuner> load(const std::string& path);

  /// Times the default, cuSOLVER and a grid of blocks, threads and tiles; on the CPU only the
  /// default. Returns the trials, the fastest first.
  virtual std::vector<Trial> tune(int order, int type, int batch = 1,
                                  Stream& stream = Stream::Null()) = 0;

  /// What won at the nearest order on a device of this name. If nothing was tuned within a quarter
  /// of the order and of the batch size, the default.
  virtual CholeskyOptions best(int order, int type, int batch = 1,
                               Stream& stream = Stream::Null()) const = 0;

  /// tune() reports after each trial, with the best time so far as the value.
  virtual void setProgressCallback(ProgressCallback callback) = 0;
};

}  // namespace annex
