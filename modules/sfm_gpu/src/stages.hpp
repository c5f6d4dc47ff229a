// The mapper's stages, in their order. Each has a file of its own.
#pragma once

#include "types.hpp"

namespace annex::sfm {

// capture.cpp
Capture readCapture(const std::string& path);

// calibration.cpp: gives a first focal length to each camera that has only a guess.
void calibrate(Scene& scene);

// relative_poses.cpp: one for each link.
struct RelativePose {
  Turn turn{1, {}};  // from the first camera's frame to the second's
  int inliers = 0;   // 0 if there is no pose
  bool onlyTurns = false;
};
std::vector<RelativePose> findRelativePoses(const Scene& scene, double threshold);

// rotations.cpp: sets the rotations and the groups, and returns the links that agree with them.
std::vector<int> findRotations(Scene& scene, const std::vector<RelativePose>& relative);

// tracks.cpp: joins the matches of the lists, the earlier ones first.
Tracks joinMatches(const Capture& capture, const std::vector<const std::vector<cv::Vec2i>*>& lists);
// Enough of the longest tracks for about `perImage` observations in each image, each thinned to
// `longest`.
Tracks chooseTracks(const Capture& capture, const Tracks& tracks, int perImage, int longest);

// positions.cpp: sets the centres, from the rotations and the rays of these tracks.
void findPositions(Scene& scene, const Tracks& tracks);

// triangulation.cpp: adds the points of these tracks.
void addPoints(Scene& scene, const Tracks& tracks, double threshold);
// Replaces all points by those of all matches that fit the poses.
void triangulateAgain(Scene& scene);

// adjustment.cpp
struct Effort {
  double lossScale;
  int iterations;
  double tolerance;
  int heldImages = 0;  // BundleOptions' flags
};
void adjust(Scene& scene, const Effort& effort);
// The same without the points of two views, where the images have enough others. A wrong match can
// make such a point anywhere along its ray, and from there it pulls hard. Those points then follow
// the poses.
void adjustByLongTracks(Scene& scene, const Effort& effort);
// For each label, the sum of the losses of the observations in the images that have it.
std::vector<double> costsBy(const Scene& scene, const std::vector<int>& labelOfImage,
                            size_t labels);
// Drops the observations with a larger error, and then the points without parallax.
void dropOutliers(Scene& scene, double threshold);

// lenses.cpp: gives more terms to the cameras that clearly need them.
void chooseLenses(Scene& scene);

// panoramas.cpp: leaves out each group whose images one centre explains about as well as their own
// do.
void dropPanoramas(Scene& scene);
// Leaves out the images in which nearly all of these tracks have parallel rays.
void dropImagesWithoutParallax(Scene& scene, const Tracks& tracks);

// checks.cpp: leaves out the images that the others do not support, and splits groups that do not
// hold together.
enum class Change { None, Dropped, Split };
Change checkImages(Scene& scene);

// resection.cpp: places the images that it can by the points of a group. Returns whether there was
// any. It marks those in `wasPlaced`, and never places an image twice.
bool placeMoreImages(Scene& scene, std::vector<char>& wasPlaced);

// models.cpp
// Throws, with the likeliest cause, if no image is placed.
void requireAModel(const Scene& scene);
void describe(const Scene& scene, const QuarterTurns& quarterTurns, Reconstruction& result);

// mapper.cpp: all of the above.
Reconstruction map(const std::string& database, const MapperOptions& options,
                   const QuarterTurns& quarterTurns, const ProgressCallback& progress,
                   Stream& stream);

}  // namespace annex::sfm
