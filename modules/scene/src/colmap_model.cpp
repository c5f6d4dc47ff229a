#include <unordered_map>
#include <unordered_set>

#include <annex/detail/lens.hpp>
#include <annex/detail/math/rotation.hpp>
#include <annex/scene.hpp>

#include "model_fields.hpp"

namespace annex {
namespace {

namespace fs = std::filesystem;
using detail::FieldReader;
using detail::FieldWriter;

const char* extensionFor(ColmapModel::Format format) {
  return format == ColmapModel::Format::Text ? ".txt" : ".bin";
}

void readCameras(FieldReader&& file, ColmapModel& model) {
  while (file.nextRecord()) {
    Camera& camera = model.cameras[file.take<int>()];
    const std::string name(file.isText() ? file.word() : "");
    const int number = file.isText() ? 0 : file.take<int>();
    try {
      camera.model = Camera::modelNamed(
          file.isText() ? name : Camera::nameOf(static_cast<CameraModel>(number)));
    } catch (const cv::Exception& error) {
      file.fail(error.err);
    }
    camera.size.width = cv::saturate_cast<int>(file.take<int64_t>());
    camera.size.height = cv::saturate_cast<int>(file.take<int64_t>());
    camera.parameters.resize(detail::parametersOf(camera.model));
    for (double& parameter : camera.parameters) parameter = file.take<double>();
  }
}

void readImages(FieldReader&& file, ColmapModel& model) {
  while (file.nextRecord()) {
    ColmapModel::Image& image = model.images.emplace_back();
    image.id = file.take<int>();
    const detail::Quaternion<double> turn{
        file.take<double>(), {file.take<double>(), file.take<double>(), file.take<double>()}};
    const detail::Vec3<double> vector = turn.normalized().vector();
    image.pose = {vector.x,           vector.y, vector.z, file.take<double>(), file.take<double>(),
                  file.take<double>()};
    image.cameraId = file.take<int>();
    image.name = file.name();
    file.nextLine();
    file.forList([&] {
      image.keypoints.push_back({file.take<double>(), file.take<double>()});
      file.take<int64_t>();  // its point, which the tracks say too
    });
  }
}

void readPoints(FieldReader&& file, ColmapModel& model) {
  while (file.nextRecord()) {
    ColmapModel::Point& point = model.points.emplace_back();
    point.id = file.take<int64_t>();
    for (double& value : point.position.val) value = file.take<double>();
    for (uchar& value : point.colour.val) value = file.take<uchar>();
    point.error = file.take<double>();
    file.forList([&] { point.track.push_back({file.take<int>(), file.take<int>()}); });
  }
}

// A frame is what a rig's cameras take together.
size_t countFrames(FieldReader&& file, size_t most) {
  size_t count = 0;
  while (count < most && file.nextRecord()) ++count;
  return count;
}

FieldWriter camerasFile(const ColmapModel& model, bool isText) {
  FieldWriter file(isText, model.cameras.size(), "# CAMERA_ID, MODEL, WIDTH, HEIGHT, PARAMS[]\n");
  for (const auto& [id, camera] : model.cameras) {
    detail::require(camera.model != CameraModel::Bal, "ColmapModel: camera ", id,
                    " is BAL's, which COLMAP does not have");
    file.put(id);
    isText ? file.word(Camera::nameOf(camera.model)) : file.put(static_cast<int>(camera.model));
    file.put<int64_t>(camera.size.width);
    file.put<int64_t>(camera.size.height);
    for (const double parameter : camera.parameters) file.put(parameter);
    file.endLine();
  }
  return file;
}

FieldWriter imagesFile(const ColmapModel& model, bool isText) {
  std::unordered_map<int, std::vector<int64_t>> pointIds;
  for (const ColmapModel::Image& image : model.images)
    pointIds[image.id].assign(image.keypoints.size(), -1);
  for (const ColmapModel::Point& point : model.points) {
    for (const cv::Vec2i& seen : point.track) pointIds[seen[0]][seen[1]] = point.id;
  }
  FieldWriter file(isText, model.images.size(),
                   "# IMAGE_ID, QW, QX, QY, QZ, TX, TY, TZ, CAMERA_ID, NAME\n# POINTS2D[] as (X, "
                   "Y, POINT3D_ID)\n");
  for (const ColmapModel::Image& image : model.images) {
    detail::require(
        image.name.find_first_of(isText ? std::string_view("\n\r") : std::string_view("\0", 1)) ==
            std::string::npos,
        "ColmapModel: the name of image ", image.id,
        " has a character that ends a name in this format");
    const cv::Vec6d& pose = image.pose;
    const auto turn = detail::Quaternion<double>::ofVector({pose[0], pose[1], pose[2]});
    file.put(image.id);
    for (const double value : {turn.w, turn.v.x, turn.v.y, turn.v.z, pose[3], pose[4], pose[5]})
      file.put(value);
    file.put(image.cameraId);
    file.word(image.name);
    file.endLine();
    file.count(image.keypoints.size());
    const int64_t* pointId = pointIds[image.id].data();
    for (const cv::Point2d& keypoint : image.keypoints) {
      file.put(keypoint.x);
      file.put(keypoint.y);
      file.put(*pointId++);
    }
    file.endLine();
  }
  return file;
}

FieldWriter pointsFile(const ColmapModel& model, bool isText) {
  FieldWriter file(isText, model.points.size(),
                   "# POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[] as (IMAGE_ID, POINT2D_IDX)\n");
  for (const ColmapModel::Point& point : model.points) {
    file.put(point.id);
    for (const double value : point.position.val) file.put(value);
    for (const uchar value : point.colour.val) file.put(value);
    file.put(point.error);
    file.count(point.track.size());
    for (const cv::Vec2i& seen : point.track) {
      file.put(seen[0]);
      file.put(seen[1]);
    }
    file.endLine();
  }
  return file;
}

}  // namespace

ColmapModel::Format ColmapModel::formatOf(const std::string& folder) {
  for (const Format format : {Format::Binary, Format::Text}) {
    if (fs::exists(fs::path(folder) / (std::string("cameras") + extensionFor(format))))
      return format;
  }
  detail::reject(folder, ": has no cameras.bin or cameras.txt",
                 fs::is_directory(fs::path(folder) / "0") ? "; name its subfolder 0" : "");
}

ColmapModel ColmapModel::read(const std::string& folder) {
  const Format format = formatOf(folder);
  const auto open = [&](const std::string& name) {
    return FieldReader(fs::path(folder) / (name + extensionFor(format)), format == Format::Text);
  };
  ColmapModel model;
  readCameras(open("cameras"), model);
  readImages(open("images"), model);
  readPoints(open("points3D"), model);
  model.hadRigs = fs::exists(fs::path(folder) / (std::string("frames") + extensionFor(format))) &&
                  countFrames(open("frames"), model.images.size()) < model.images.size();
  try {
    model.check();
  } catch (const cv::Exception& error) {
    detail::reject(folder, ": ", error.err);
  }
  return model;
}

void ColmapModel::check() const {
  using detail::require;
  for (const auto& [id, camera] : cameras)
    require(camera.isValid(), "camera ", id, " has ", camera.parameters.size(),
            " parameters, which do not fit its model");
  std::unordered_map<int, size_t> keypoints;
  for (const Image& image : images) {
    require(keypoints.emplace(image.id, image.keypoints.size()).second, "two images have the id ",
            image.id);
    require(cameras.count(image.cameraId) > 0, "image ", image.id, " has camera ", image.cameraId,
            ", which does not exist");
  }
  std::unordered_set<int64_t> ids(points.size());
  for (const Point& point : points) {
    require(ids.insert(point.id).second, "two points have the id ", point.id);
    for (const cv::Vec2i& seen : point.track) {
      const auto image = keypoints.find(seen[0]);
      require(image != keypoints.end() && static_cast<size_t>(seen[1]) < image->second, "point ",
              point.id, " is seen at keypoint ", seen[1], " of image ", seen[0],
              ", which does not exist");
    }
  }
}

void ColmapModel::write(const std::string& folder, Format format) const {
  check();
  const bool isText = format == Format::Text;
  const std::pair<std::string, FieldWriter> files[] = {{"points3D", pointsFile(*this, isText)},
                                                       {"images", imagesFile(*this, isText)},
                                                       {"cameras", camerasFile(*this, isText)}};
  std::error_code error;
  fs::create_directories(folder, error);
  detail::require(!error, folder, ": ", error.message());
  const auto pathOf = [&](const std::string& name, const std::string& ending) {
    return fs::path(folder) / (name + ending);
  };
  // All is on the disk before the old model is touched. COLMAP would prefer the poses in old frames
  // to ours.
  for (const auto& [name, file] : files)
    detail::writeFile(pathOf("." + name, ".new"), file.content());
  for (const char* name : {"cameras", "images", "points3D", "frames", "rigs"}) {
    for (const Format any : {Format::Binary, Format::Text})
      fs::remove(pathOf(name, extensionFor(any)));
  }
  for (const auto& file : files)
    fs::rename(pathOf("." + file.first, ".new"), pathOf(file.first, extensionFor(format)));
}

}  // namespace annex
