// ORB's angles and descriptors, with a block per keypoint. OpenCV blurs every level first, but the
// samples need only a small part of that: the block blurs the rows of its own patch, and the
// columns at the samples.
#include "corners/cuda/orb_job.cuh"

namespace annex::corners {
namespace {

using detail::threadIndex;

constexpr int kDescribeThreads = 256;
// The learned samples, and those of a patch of under 30 pixels, lie this near the centre however
// they are turned.
constexpr int kSampleReach = 20;
constexpr int kSampleSide = 2 * kSampleReach + 1;
constexpr int kPatchSide = kSampleSide + 6;

// cv::fastAtan2, in degrees.
__device__ float angleOfMoments(float y, float x) {
  constexpr auto kDegrees = static_cast<float>(180 / 3.14159265358979323846);
  const float ratio = fminf(fabsf(x), fabsf(y)) / (fmaxf(fabsf(x), fabsf(y)) + 0x1p-52F);
  const float square = ratio * ratio;
  float angle =
      (((-0.04432655554792128F * kDegrees * square + 0.1555786518463281F * kDegrees) * square -
        0.3258083974640975F * kDegrees) *
           square +
       0.9997878412794807F * kDegrees) *
      ratio;
  if (fabsf(x) < fabsf(y)) angle = 90 - angle;
  if (x < 0) angle = 180 - angle;
  return y < 0 ? 360 - angle : angle;
}

template <typename ValueAt>
__device__ __forceinline__ float blurAlongRow(const float* weights, ValueAt valueAt) {
  float sum = 0;
#pragma unroll
  for (int i = -3; i <= 3; ++i) sum = fmaf(weights[abs(i)], valueAt(i), sum);
  return sum;
}

template <typename ValueAt>
__device__ __forceinline__ int blurAlongColumn(const float* weights, ValueAt valueAt) {
  float sum = weights[0] * valueAt(0);
#pragma unroll
  for (int i = 1; i <= 3; ++i) sum = fmaf(weights[i], valueAt(i) + valueAt(-i), sum);
  return __float2int_rn(sum);
}

// A test of two samples gives one bit, and one of three or four the number of the brightest in two.
__device__ uint8_t byteOf(const uint8_t* samples, int index, int perTest) {
  const int tests = perTest == 2 ? 8 : 4;
  int byte = 0;
  for (int test = 0; test < tests; ++test) {
    const uint8_t* s = samples + (index * tests + test) * perTest;
    int best = s[1] > s[0] ? 1 : 0;
    if (perTest == 3 && s[2] > s[1]) best = s[2] > s[0] ? 2 : 0;
    if (perTest == 4 && s[best] <= max(s[2], s[3])) best = s[3] > s[2] ? 3 : 2;
    byte |= best << test * (8 / tests);
  }
  return static_cast<uint8_t>(byte);
}

// Which of the chosen corners a block has. Its level is -1 if there is none for it.
struct Assignment {
  int level;
  int first;  // of the level's keypoints
  CornerKey key;
};

__device__ Assignment assignmentOf(const OrbJob& job, int frame, int index) {
  Assignment own{-1, 0, 0};
  int total = 0;
  for (int level = 0; level < job.plan.levelCount; ++level) {
    const int count = job.countsOf(frame, level).chosen;
    if (index >= total && index < total + count) own = {level, total, 0};
    total += count;
  }
  if (own.level >= 0) own.key = job.firstLists[job.listOf(frame, own.level) + index - own.first];
  const sift::KeypointList& list = job.frames[frame].keypoints;
  if (index == 0 && threadIndex() == 0) *list.counts = {min(total, list.capacity), total, 0};
  return total <= list.capacity ? own : Assignment{-1, 0, 0};
}

// Writes the keypoint to its row, which it returns. Its place among its level's is that in the
// image.
template <typename PixelAt>
__device__ int writeKeypoint(const OrbJob& job, int frame, const Assignment& own, PixelAt pixelAt,
                             float& angle) {
  __shared__ int sums[3];  // the moments by x and by y, and the corners before this one
  if (threadIndex() < 3) sums[threadIndex()] = 0;
  __syncthreads();
  int parts[3] = {};
  const int half = job.plan.patchSize / 2;
  for (int y = detail::warpIndex() - half; y <= half; y += kDescribeThreads / detail::kWarpSize) {
    const int reach = job.plan.tables[kOrbSamples + abs(y)];
    for (int x = detail::laneIndex() - reach; x <= reach; x += detail::kWarpSize) {
      const int value = pixelAt(x, y);
      parts[0] += x * value;
      parts[1] += y * value;
    }
  }
  const auto place = static_cast<uint32_t>(own.key);
  const CornerKey* others = job.firstLists + job.listOf(frame, own.level);
  for (int i = threadIndex(); i < job.countsOf(frame, own.level).chosen; i += kDescribeThreads)
    parts[2] += static_cast<uint32_t>(others[i]) < place ? 1 : 0;
  for (int i = 0; i < 3; ++i) {
    const int sum = detail::warpSum(parts[i]);
    if (detail::laneIndex() == 0) atomicAdd(&sums[i], sum);
  }
  __syncthreads();
  angle = angleOfMoments(static_cast<float>(sums[1]), static_cast<float>(sums[0]));
  const float scale = job.plan.levels[own.level].scale;
  if (threadIndex() == 0)
    job.frames[frame].keypoints.items[own.first + sums[2]] = {
        static_cast<float>(place & 0xffff) * scale,
        static_cast<float>(place >> 16) * scale,
        static_cast<float>(job.plan.patchSize) * scale,
        angle,
        responseOf(own.key),
        own.level,
        -1};
  return own.first + sums[2];
}

// A patch that is not small is read from the image.
template <bool IsSmall>
__global__ void __launch_bounds__(kDescribeThreads)
    describeKernel(const __grid_constant__ OrbJob job) {
  __shared__ uint8_t patch[kPatchSide][kPatchSide];
  __shared__ float blurredRows[kPatchSide][kSampleSide];
  __shared__ uint8_t samples[kOrbSamples];
  detail::awaitPreviousKernel();
  const auto frame = static_cast<int>(blockIdx.y);
  auto row = static_cast<int>(blockIdx.x);
  Assignment own{};
  float angle = 0;
  int2 centre{};
  if (job.work == OrbWork::Describe) {
    const sift::Keypoint given = job.frames[frame].keypoints.items[row];
    const float inverse = 1 / job.plan.levels[own.level = given.octave].scale;
    centre = {__float2int_rn(given.x * inverse), __float2int_rn(given.y * inverse)};
    angle = given.angle;
  } else {
    own = assignmentOf(job, frame, row);
    if (own.level < 0) return;
    centre = {static_cast<int>(own.key & 0xffff), static_cast<int>(own.key >> 16 & 0xffff)};
  }
  const ImagePlane image = job.planeOf(frame, own.level);
  const auto inImage = [&](int x, int y) {
    return image.rowAt(centre.y + y)[image.colAt(centre.x + x)];
  };
  const auto pixelAt = [&](int x, int y) {
    return IsSmall ? patch[y + kPatchSide / 2][x + kPatchSide / 2] : inImage(x, y);
  };
  if (IsSmall) {
#pragma unroll 3
    for (int i = threadIndex(); i < kPatchSide * kPatchSide; i += kDescribeThreads)
      patch[i / kPatchSide][i % kPatchSide] =
          inImage(i % kPatchSide - kPatchSide / 2, i / kPatchSide - kPatchSide / 2);
    __syncthreads();
  }
  if (job.work != OrbWork::Describe) row = writeKeypoint(job, frame, own, pixelAt, angle);
  if (job.frames[frame].descriptors.data == nullptr) return;

  const auto blurredRowAt = [&](int x, int y) {
    return blurAlongRow(job.plan.blur,
                        [&](int i) { return static_cast<float>(pixelAt(x + i, y)); });
  };
  if (IsSmall) {
    for (int i = threadIndex(); i < kPatchSide * kSampleSide; i += kDescribeThreads)
      blurredRows[i / kSampleSide][i % kSampleSide] =
          blurredRowAt(i % kSampleSide - kSampleReach, i / kSampleSide - kPatchSide / 2);
    __syncthreads();
  }
  float sine = 0;
  float cosine = 0;
  sincosf(angle * static_cast<float>(3.14159265358979323846 / 180), &sine, &cosine);
  for (int i = threadIndex(); i < kOrbSamples; i += kDescribeThreads) {
    const int packed = job.plan.tables[i];
    const auto u = static_cast<float>(static_cast<int16_t>(packed));
    const auto v = static_cast<float>((packed + 0x8000) >> 16);
    const int x = __float2int_rn(u * cosine - v * sine);
    const int y = __float2int_rn(u * sine + v * cosine);
    // OpenCV does not blur the border around a level.
    samples[i] = !image.holds(centre.x + x, centre.y + y, 1, 1)
                     ? pixelAt(x, y)
                     : static_cast<uint8_t>(blurAlongColumn(job.plan.blur, [&](int k) {
                         return IsSmall ? blurredRows[y + k + kPatchSide / 2][x + kSampleReach]
                                        : blurredRowAt(x, y + k);
                       }));
  }
  __syncthreads();
  if (threadIndex() < kOrbBytes)
    job.frames[frame].descriptors(row, threadIndex()) =
        byteOf(samples, threadIndex(), job.plan.samplesPerTest);
}

}  // namespace

void describeOrb(const OrbJob& job, int frames, cudaStream_t stream) {
  detail::launch(job.plan.patchSize < 30 || job.plan.patchSize == 31 ? describeKernel<true>
                                                                     : describeKernel<false>,
                 {dim3(job.frames[0].keypoints.capacity, frames), kDescribeThreads}, stream, job);
}

}  // namespace annex::corners
