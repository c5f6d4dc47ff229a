// Turns a folder of photographs into a COLMAP database.
#include <iostream>

#include <annex/collection_gpu.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: make_database FOLDER DATABASE");
  annex::CollectionOptions options;
  options.maxFeatures = 2048;
  const annex::CollectionSummary summary = annex::CollectionMatcher(options).run(argv[1], argv[2]);
  std::cout << summary.verifiedPairs.size() << " verified pairs among " << summary.images.size()
            << " images\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
