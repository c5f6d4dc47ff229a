// Prints the offset of every signature in files, disk images, devices, folders or the standard
// input.
#include "common/program.hpp"
#include "search/session.hpp"

int main(int argc, char** argv) {
  using namespace annex::samples;
  // As with grep, 1 means that nothing was found, and 2 an error.
  int status = 0;
  const int failure = runGuarded("annex_search", [&] {
    if (const std::optional<SearchOptions> options = parseSearchOptions(argc, argv))
      status = Session(*options).run();
    return 0;
  });
  return failure != 0 ? 2 : status;
}
