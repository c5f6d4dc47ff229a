// Brings a database in step with what has happened to its folder since the last run.
#pragma once

#include "database/database.hpp"

namespace annex::collection {

// Renames the images whose files were renamed, and removes those whose files are gone or changed.
// Returns the photographs that the database then lacks. Throws, changing nothing, if it is of
// another folder and not `mayReplaceAll`.
std::vector<Photo> followFolder(Database& database, const std::vector<Photo>& photos,
                                bool mayReplaceAll, Warnings& warnings);

}  // namespace annex::collection
