// The matcher's driver: checks one query set against one train set and runs an Engine on them.
#pragma once

#include <vector>

#include <annex/features2d_gpu.hpp>

#include "matcher/engine.hpp"

namespace annex::match {

// Throws unless the matcher supports this cv::NormTypes value.
Norm normOf(int normType);

// Throws unless the norm takes this type, and the size is within the limits.
void validate(cv::InputArray descriptors, Norm norm, const char* name);
Descriptors descriptorsOf(const GpuMat& mat);

// Throws unless the two may be compared. An empty set goes with any.
void requireAlike(cv::InputArray a, cv::InputArray b, const char* nameOfA, const char* nameOfB);

class Search {
 public:
  Search(int normType, cv::InputArray query, cv::InputArray train, cv::InputArray mask,
         Stream& stream);
  Search(int normType, const GpuFeatures& query, const GpuFeatures& train, Stream& stream);

  // Writes a match table of k columns; `ratio` is kNoRatio unless k is 1.
  void findNearest(int k, float ratio, bool crossCheck, cv::OutputArray table) const;
  // A list for each query, sorted by distance and then by train index.
  void findWithin(float radius, std::vector<std::vector<cv::DMatch>>& lists) const;
  // The same as a match table of one column. A last row, which is no match, has the number of
  // queries.
  void findWithin(float radius, cv::OutputArray table) const;

 private:
  std::vector<SortedMatches> runsWithin(float radius) const;

  Stream& stream_;
  GpuMat query_;
  GpuMat train_;
  GpuMat mask_;
  Problem problem_{};
};

}  // namespace annex::match
