// The plug-in libannex_mpi.so, which the programs load under mpiexec. So they themselves run
// where no MPI is installed.
#pragma once

#include <memory>

#include <annex/detail/ranks.hpp>

// Starts MPI. Leaves `ranks` null if that cannot be called from several threads.
extern "C" void annexStartRanks(std::unique_ptr<annex::detail::Ranks>& ranks);
