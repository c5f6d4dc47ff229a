// Both back ends hold features as floats, which cannot resolve values such as map coordinates or
// time stamps. So the centre of such a column is subtracted in double first, and the same from the
// means of every model that meets those frames.
#pragma once

#include "model.hpp"

namespace annex::hmm {

// A value per column, or nothing if all would be 0. `sample` has some of the frames.
cv::Mat centreOf(const cv::Mat_<double>& sample, const Model& model);

// frames - centre as floats, from a host array of any depth.
cv::Mat narrowed(const cv::Mat& frames, const cv::Mat& centre);
// The same from doubles on the stream's GPU.
GpuMat narrowedOnGpu(const GpuMat& frames, const cv::Mat& centre, Stream& stream);

// With `centre` times `sign` added to its means.
Model shifted(Model model, const cv::Mat& centre, double sign);
Training shifted(Training training, const cv::Mat& centre, double sign);

// Throws if even the centred floats are too coarse for a Gaussian that some of the frames belong
// to. That takes clusters that are millions of deviations apart.
void requireResolved(const cv::Mat& frames, const cv::Mat& centre, const Model& model);

// Whether floats hold this model's features to a tenth of a deviation, without centring.
bool fitsFloats(const Model& model);

// Log-likelihoods less each row's highest, as floats. `peaks` gets those.
cv::Mat levelled(const cv::Mat_<double>& supplied, std::vector<double>& peaks);

}  // namespace annex::hmm
