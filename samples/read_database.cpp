// Lists the cameras and the verified pairs of a COLMAP database.
#include <iostream>

#include <annex/scene.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: read_database DATABASE");
  const annex::ColmapDatabase database(argv[1]);
  for (const auto& [id, camera] : database.cameras())
    std::cout << "camera " << id << " is " << annex::Camera::nameOf(camera.model) << '\n';
  for (const annex::ColmapDatabase::Pair& pair : database.pairs()) {
    if (pair.inliers > 0)
      std::cout << "images " << pair.ids << " have " << database.inliers(pair.ids).size()
                << " inliers\n";
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
