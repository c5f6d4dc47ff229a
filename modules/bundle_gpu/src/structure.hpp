// Sorts the observations by image and by point, once. types.hpp has the notation.
#pragma once

#include <annex/detail/executor.hpp>

#include "types.hpp"

namespace annex::bundle {

// What the tasks read and write, as plain pointers. The Engine owns the memory.
struct Arrays {
  int images;
  int points;
  int observations;
  int chunks;
  int unknowns;
  int firstShared;
  LossKind loss;
  double squaredLossScale;

  // For each observation.
  const uint32_t* imageOf;
  const uint32_t* pointOf;
  Float2* pixels;  // x is NaN if it is ignored
  Ray* rays;
  Float2* residuals;
  PointRows* rows;
  Float4* terms;  // Q^T Jc x

  // For each point.
  const uint32_t* trackStarts;
  const uint32_t* tracks;  // the observations, in rising order
  const uint8_t* isHeld;   // may be null
  PointFactor* factors;
  Float4* pointSums;  // h, and later the sum of `terms`

  // For each image.
  const uint32_t* imageStarts;
  const uint32_t* chunkStarts;
  const Prior* priors;  // may be null
  const Chunk* chunkList;
  float* chunkSums;  // 2 D for each chunk

  const int* ofLocal;
  const int* memberStarts;
  const int* members;
  double* localSums;  // 2 for each local unknown
  // For each unknown.
  double* diagonal;  // what damping and priors add to S
  double* rhs;
  double* step;

  Outcome* outcome;
};

struct State {
  ImageState* images;
  Vec3<double>* points;
};

template <typename Exec>
bool hasOnlyValidObservations(const Exec& exec, const Input& input) {
  const Array<double> count(exec.context, 1);
  double* out = count.data();
  const auto images = static_cast<unsigned>(input.images.size());
  const View<const double> points = input.points;
  const View<const int> observations = input.observations;
  const View<const float> pixels = input.pixels;
  detail::sumAll<float, 1>(
      exec, observations.rows,
      ANNEX_TASK(int i, float* invalid) {
        const auto point = static_cast<unsigned>(observations(i, 1));
        bool isValid = static_cast<unsigned>(observations(i, 0)) < images &&
                       point < static_cast<unsigned>(points.rows) &&
                       std::abs(pixels(i, 0)) + std::abs(pixels(i, 1)) < INFINITY;
        for (int axis = 0; axis < 3 && isValid; ++axis)
          isValid = std::abs(points(static_cast<int>(point), axis)) < HUGE_VAL;
        invalid[0] += isValid ? 0 : 1;
      },
      ANNEX_TASK(const float* invalid) { *out = invalid[0]; });
  return count.back() == 0;
}

struct Structure {
  Indices original;  // the caller's index of each observation
  Indices imageOf;
  Indices pointOf;
  Array<Float2> pixels;
  Indices imageStarts;
  Indices trackStarts;
  Indices tracks;
  Indices chunkStarts;
  Array<Chunk> chunks;
};

template <typename Exec>
Structure structureOf(const Exec& exec, const Input& input) {
  constexpr int kChunkLength = 256;
  const auto images = static_cast<int>(input.images.size());
  const View<const int> given = input.observations;
  const View<const float> pixels = input.pixels;
  const int count = given.rows;
  Structure made;
  made.original = countUp(exec, count);
  made.imageStarts =
      groupByKey(exec,
                 detail::tabulate<uint32_t>(
                     exec, count, ANNEX_TASK(int i) { return static_cast<uint32_t>(given(i, 0)); }),
                 made.original, images);
  const std::vector<uint32_t> starts = made.imageStarts.download();

  const uint32_t* original = made.original.data();
  const Indices keys(exec.context, count);
  uint32_t* key = keys.data();
  uint32_t* imageOf = (made.imageOf = {exec.context, keys.size()}).data();
  uint32_t* pointOf = (made.pointOf = {exec.context, keys.size()}).data();
  Float2* sorted = (made.pixels = {exec.context, keys.size()}).data();
  exec.forEach(
      count, ANNEX_TASK(int i) {
        const auto from = static_cast<int>(original[i]);
        imageOf[i] = given(from, 0);
        key[i] = pointOf[i] = given(from, 1);
        sorted[i] = {pixels(from, 0), pixels(from, 1)};
      });
  made.tracks = countUp(exec, count);
  made.trackStarts = groupByKey(exec, keys, made.tracks, input.points.rows);

  // Short chunks give a small problem enough teams to fill a GPU.
  const int length = exec.context.isCuda()
                         ? detail::clamped(detail::roundUp(count / 4096, 32), 32, kChunkLength)
                         : kChunkLength;
  std::vector<Chunk> chunks;
  std::vector<uint32_t> chunkStarts{0};
  for (int image = 0; image < images; ++image) {
    const auto end = static_cast<int>(starts[image + 1]);
    for (auto first = static_cast<int>(starts[image]); first < end; first += length)
      chunks.push_back({image, first, detail::lesser(first + length, end)});
    chunkStarts.push_back(static_cast<uint32_t>(chunks.size()));
  }
  made.chunks = {exec.context, chunks};
  made.chunkStarts = {exec.context, chunkStarts};
  return made;
}

}  // namespace annex::bundle
