// Turns the groups into models, and the reasons into words.
#include <filesystem>

#include <annex/detail/error.hpp>

#include "stages.hpp"
#include "upright.hpp"

namespace annex {
namespace sfm {
namespace {

const char* textOf(Reason reason) {
  switch (reason) {
    case Reason::NoMatches:
      return "it matches no other photograph";
    case Reason::NoRelativePose:
      return "its matches give no pose that agrees with the others";
    case Reason::NoParallax:
      return "it and the photographs that it matches were taken from one place";
    case Reason::FewPoints:
      return "it sees too few of a model's points";
    case Reason::Disagrees:
      return "no one pose explains its strongest matches";
    case Reason::NoThirdView:
      break;
  }
  return "too few of its points are in two other photographs, so its distance is unknown";
}

void addImage(const Scene& scene, int index, ColmapModel& model) {
  const Capture& capture = *scene.capture;
  const ColmapDatabase::Image& image = capture.images[index];
  model.cameras.emplace(image.cameraId, scene.cameraOf(index));
  const auto keypoints = capture.pixels.begin();
  model.images.push_back(
      {image.id,
       image.name,
       image.cameraId,
       scene.poses[index].row(),
       {keypoints + capture.firstKeypoints[index], keypoints + capture.firstKeypoints[index + 1]}});
}

void addPoint(const Scene& scene, int track, ColmapModel& model) {
  const Capture& capture = *scene.capture;
  ColmapModel::Point& point =
      model.points.emplace_back(ColmapModel::Point{static_cast<int64_t>(model.points.size()) + 1,
                                                   scene.points[track],
                                                   cv::Vec3b::all(128),
                                                   0,
                                                   {}});
  point.track.reserve(scene.tracks.lengthOf(track));
  for (int i = scene.tracks.starts[track]; i < scene.tracks.starts[track + 1]; ++i) {
    const int keypoint = scene.tracks.keypoints[i];
    const int image = capture.imageOf[keypoint];
    point.track.emplace_back(capture.images[image].id, keypoint - capture.firstKeypoints[image]);
    point.error += static_cast<double>(scene.errors[i]) / scene.tracks.lengthOf(track);
  }
}

}  // namespace

void requireAModel(const Scene& scene) {
  if (std::any_of(scene.groupOf.begin(), scene.groupOf.end(), [](int group) { return group >= 0; }))
    return;
  const auto countWith = [&](Reason reason) {
    return std::count(scene.reasons.begin(), scene.reasons.end(), reason);
  };
  const int64_t matched = scene.capture->imageCount() - countWith(Reason::NoMatches);
  const std::string cause =
      2 * countWith(Reason::NoParallax) > matched
          ? "the camera only turned or stood still, so the photographs show no depth. Move around "
            "the subject, by a step or more between them"
          : detail::concat("the photographs overlap too little for a model: ", matched, " of ",
                           scene.capture->imageCount(),
                           " match another. Each part of the scene must be in three or more, from "
                           "places that are near each other");
  detail::raise(detail::Failure::NoSolution, cause);
}

void describe(const Scene& scene, const QuarterTurns& quarterTurns, Reconstruction& result) {
  std::map<int, size_t> modelOf;
  for (int image = 0; image < scene.capture->imageCount(); ++image) {
    if (!scene.isPlaced(image)) {
      result.leftOut.push_back({scene.capture->images[image].name, textOf(scene.reasons[image])});
      continue;
    }
    const size_t model = modelOf.emplace(scene.groupOf[image], modelOf.size()).first->second;
    result.models.resize(modelOf.size());
    addImage(scene, image, result.models[model]);
  }
  for (int track = 0; track < scene.tracks.count(); ++track)
    addPoint(
        scene, track,
        result
            .models[modelOf.at(scene.groupOf[scene.capture->imageOf[*scene.tracks.begin(track)]])]);
  std::map<int, cv::Vec3d> gps;
  for (const ColmapDatabase::Image& image : scene.capture->images) {
    if (image.gps) gps[image.id] = *image.gps;
  }
  for (Reconstruction::Model& model : result.models) standUpright(model, gps, quarterTurns);
  std::stable_sort(
      result.models.begin(), result.models.end(),
      [](const ColmapModel& a, const ColmapModel& b) { return a.images.size() > b.images.size(); });
}

}  // namespace sfm

void Reconstruction::write(const std::string& folder) const {
  detail::parallelFor(sfm::countOf(models), [&](int i) {
    models[i].write(std::filesystem::path(folder) / std::to_string(i));
  });
}

}  // namespace annex
