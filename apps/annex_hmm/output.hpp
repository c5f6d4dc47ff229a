// What annex_hmm prints and draws. `states` has each frame's state on the best path, or -1 in an
// impossible sequence.
#pragma once

#include <annex/hmm_gpu.hpp>

#include "annex_hmm/sequences.hpp"

namespace annex::apps {

// As CSV, with the frames' dates and labels last.
void printStates(const Sequences& data, const std::vector<int>& states);
void printProbabilities(const Sequences& data, const cv::Mat& probabilities);
// A row per run of one state, from its first frame to the one after its last.
void printSegments(const Sequences& data, const std::vector<int>& states);

// For people.
void describeData(const Sequences& data);
void describeFits(const std::vector<HMM::Fit>& fits);
void describeStates(const HMM& model, const Sequences& data, const std::vector<int>& states);

// plot.cpp. The first few features over the frames, coloured by state.
cv::Mat drawSeries(const Sequences& data, const std::vector<int>& states, int stateCount);

}  // namespace annex::apps
