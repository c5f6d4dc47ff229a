// What annex_colmap and annex_reconstruct share: their input, its options, and MPI.
#pragma once

#include <annex/detail/ranks.hpp>

#include "common/commands.hpp"
#include "common/program.hpp"

namespace annex::apps {

void declareCollectionOptions(CLI::App& app, CollectionOptions& options);

// runProgram() for a body that gets the ranks, which are null unless mpiexec has started several.
int runOnAnyRanks(const char* name, const char* description, int argc, char** argv,
                  const std::function<void(CLI::App&)>& declare,
                  const std::function<int(detail::Ranks*)>& body);

CollectionSummary matchOnAnyRanks(const CollectionMatcher& matcher, detail::Ranks* ranks,
                                  const std::string& folder, const std::string& database,
                                  const ProgressCallback& progress);

void announceBackendOf(const CollectionOptions& options);

// False for a folder. Throws if an input is missing, or if they are neither.
bool areVideos(const std::vector<Path>& inputs);

// Each warns at its end if it is damaged.
std::vector<VideoSource> videosAt(const std::vector<Path>& paths, const VideoOpener& opener);

}  // namespace annex::apps
