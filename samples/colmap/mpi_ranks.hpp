// The plug-in libannex_mpi.so, which annex_colmap loads under mpiexec. So the program itself runs
// where no MPI is installed.
#pragma once

#include <memory>

#include <annex/detail/ranks.hpp>

// Starts MPI. Leaves `ranks` null if that cannot be called from several threads.
extern "C" void annexStartRanks(std::unique_ptr<annex::detail::Ranks>& ranks);
