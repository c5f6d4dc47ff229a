// Finds the starts of PNG and JPEG pictures in a file or a disk image.
#include <iostream>

#include <annex/search_gpu.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: search_file FILE");
  using annex::Signature;
  const auto searcher = annex::SignatureSearcher::create(
      {{"89 50 4E 47 0D 0A", Signature::Hex}, {"FF D8 FF E?", Signature::Hex}});
  searcher->searchFile(argv[1], [](const std::vector<annex::SignatureMatch>& batch) {
    for (const annex::SignatureMatch& match : batch)
      std::cout << (match.signature == 0 ? "PNG" : "JPEG") << " at " << match.offset << '\n';
    return true;  // go on
  });
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
