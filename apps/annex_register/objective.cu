// An objective of one's own: a functor that points to its data, and one call of makeFunction.
#include "annex_register/objective.hpp"

#include <annex/optim_functor.hpp>

namespace annex::apps {
namespace {

struct Mismatch {
  const float* samples;
  int count;
  float mostOverlap;  // in samples
  const float* pixels;
  size_t pitch;  // in pixels
  int width;
  int height;

  // Neither coordinate is negative.
  ANNEX_HD float greyAt(float x, float y) const {
    const auto col = static_cast<int>(x);
    const auto row = static_cast<int>(y);
    const float* p = pixels + row * pitch + col;
    const float right = x - static_cast<float>(col);
    const float top = p[0] + right * (p[1] - p[0]);
    const float bottom = p[pitch] + right * (p[pitch + 1] - p[pitch]);
    return top + (y - static_cast<float>(row)) * (bottom - top);
  }

  // The members of the team share the samples.
  ANNEX_HD float operator()(const float* v, int /*dims*/, Team team) const {
    const float scale = expf(v[1]);
    const float cosine = scale * cosf(v[0]);
    const float sine = scale * sinf(v[0]);
    float sums[6] = {};
    for (int i = team.rank(); i < count; i += team.size()) {
      const float* sample = samples + size_t{3} * i;
      const float x = cosine * sample[0] - sine * sample[1] + v[2];
      const float y = sine * sample[0] + cosine * sample[1] + v[3];
      if (x < 0 || y < 0 || x >= static_cast<float>(width - 1) ||
          y >= static_cast<float>(height - 1))
        continue;
      const float a = sample[2];
      const float b = greyAt(x, y);
      const float terms[6] = {1, a, b, a * a, b * b, a * b};
      for (int k = 0; k < 6; ++k) sums[k] += terms[k];
    }
    for (float& sum : sums) sum = team.sum(sum);
    const float n = sums[0];
    const float correlation =
        (n * sums[5] - sums[1] * sums[2]) /
        sqrtf((n * sums[3] - sums[1] * sums[1]) * (n * sums[4] - sums[2] * sums[2]));
    // A small overlap correlates by chance. Without one this is NaN, which counts as worst.
    return n < 16 ? NAN : 1 - correlation * sqrtf(fminf(2 * n / mostOverlap, 1));
  }
};

}  // namespace

cv::Ptr<cv::MinProblemSolver::Function> makeMismatch(const GpuMat& samples, int stride,
                                                     const GpuMat& image) {
  const int mostOverlap = std::min(samples.rows, image.size().area() / (stride * stride));
  return makeFunction<float>(
      4, Mismatch{samples.ptr<float>(), samples.rows, static_cast<float>(mostOverlap),
                  image.ptr<float>(), image.step / sizeof(float), image.cols, image.rows});
}

}  // namespace annex::apps
