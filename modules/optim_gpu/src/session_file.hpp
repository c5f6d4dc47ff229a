// The file of a search that is under way.
#pragma once

#include "search.hpp"

namespace annex::optim {

template <typename T>
void writeSession(cv::FileStorage& storage, const Problem& problem, const Snapshot<T>& snapshot);

// These take the file's top node. The problem's type tells the snapshot's.
Problem readProblem(const cv::FileNode& map);
template <typename T>
Snapshot<T> readSnapshot(const cv::FileNode& map);

}  // namespace annex::optim
