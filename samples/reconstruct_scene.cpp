// From a folder of photographs to cameras, points and a dataset.
#include <iostream>

#include <annex/sfm_gpu.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: reconstruct_scene PHOTOGRAPHS FOLDER");
  const annex::ReconstructedScene scene = annex::Reconstructor().run(argv[1], argv[2]);
  for (const annex::ColmapModel::Image& image : scene.dataset.images)
    std::cout << image.name << " has the pose " << image.pose << '\n';
  std::cout << scene.dataset.points.size() << " points, and " << scene.leftOut.size()
            << " photographs left out\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
