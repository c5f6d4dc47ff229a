#include "support/survey.hpp"

#include <sqlite3.h>

#include <opencv2/calib3d.hpp>

namespace annex::test {
namespace {

constexpr double kSurveyStep = 20;
constexpr double kSurveyFocalLength = 1000;

class PlainDatabase {
 public:
  explicit PlainDatabase(const std::string& path) {
    sqlite3* opened = nullptr;
    sqlite3_open(path.c_str(), &opened);
    handle_.reset(opened);
  }

  // The blob, if there is one, is the statement's parameter.
  template <typename T = char>
  void run(const std::string& sql, const std::vector<T>& blob = {}) {
    sqlite3_stmt* statement = nullptr;
    sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr);
    sqlite3_bind_blob64(statement, 1, blob.data(), blob.size() * sizeof(T), nullptr);
    const int status = sqlite3_step(statement);
    sqlite3_finalize(statement);
    CV_Assert(status == SQLITE_DONE);
  }

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close};
};

struct Flight {
  // The keypoint's index, or -1 if the image does not see the point.
  int see(int image, const cv::Vec3d& point) {
    const cv::Vec3d place =
        poses[image].rotation * (point - poses[image].centre) * kSurveyFocalLength;
    const cv::Point2d pixel(600 + place[0] / place[2] * kSurveyFocalLength + random.gaussian(0.3),
                            450 + place[1] / place[2] * kSurveyFocalLength + random.gaussian(0.3));
    if (!pixel.inside({0, 0, 1200, 900})) return -1;
    keypoints[image].emplace_back(pixel);
    return static_cast<int>(keypoints[image].size()) - 1;
  }

  cv::Vec3d groundNear(int image) {
    const double x = poses[image].centre[0] + random.uniform(-1.5, 1.5) * kSurveyStep;
    const double y = poses[image].centre[1] + random.uniform(-1.5, 1.5) * kSurveyStep;
    return {x, y, 6 * std::sin(x / 23) * std::cos(y / 31) + random.uniform(0.0, 5.0)};
  }

  void match(const std::vector<cv::Vec2i>& sightings) {
    for (size_t a = 0; a < sightings.size(); ++a) {
      for (size_t b = a + 1; b < sightings.size(); ++b) {
        if (sightings[a][1] >= 0 && sightings[b][1] >= 0)
          matches[{sightings[a][0], sightings[b][0]}].emplace_back(sightings[a][1],
                                                                   sightings[b][1]);
      }
    }
  }

  cv::RNG random{7};
  std::vector<RoomPose> poses;
  std::vector<std::vector<cv::Point2f>> keypoints;
  std::map<std::pair<int, int>, std::vector<cv::Vec2i>> matches;
};

Flight fly(const Survey& survey) {
  Flight flight;
  const int images = survey.columns * survey.rows;
  for (int i = 0; i < images; ++i) {
    const int row = i / survey.columns;
    const cv::Vec3d centre(kSurveyStep * (i % survey.columns), kSurveyStep * row,
                           70 + flight.random.gaussian(1));
    flight.poses.push_back(RoomPose::lookingAt(
        centre, centre + cv::Vec3d(row % 2 == 0 ? 8 : -8, flight.random.gaussian(1), -70)));
  }
  flight.keypoints.resize(images);
  for (int i = 0; i < images * survey.pointsPerImage; ++i) {
    const int image = i / survey.pointsPerImage;
    const cv::Vec3d point = flight.groundNear(image);
    std::vector<cv::Vec2i> sightings;
    for (int row = std::max(image / survey.columns - 2, 0);
         row < std::min(image / survey.columns + 3, survey.rows); ++row) {
      for (int col = std::max(image % survey.columns - 2, 0);
           col < std::min(image % survey.columns + 3, survey.columns); ++col)
        sightings.emplace_back(row * survey.columns + col,
                               flight.see(row * survey.columns + col, point));
    }
    flight.match(sightings);
  }
  // The second image sees a copy of the first one's ground, turned and moved to below it.
  for (int made = 0; made < survey.falsePairs;) {
    const int a = flight.random.uniform(0, images);
    const int b = flight.random.uniform(0, images);
    if (a >= b || flight.matches.count({a, b}) > 0) continue;
    const cv::Matx33d turn =
        made++ % 2 == 0 ? cv::Matx33d::eye() : cv::Matx33d(0, 1, 0, -1, 0, 0, 0, 0, 1);
    for (int i = 0; i < survey.pointsPerImage; ++i) {
      const cv::Vec3d point = flight.groundNear(a);
      flight.match({{a, flight.see(a, point)},
                    {b, flight.see(b, turn * (point - flight.poses[a].centre) +
                                          flight.poses[b].centre + cv::Vec3d(9, 5, 0))}});
    }
  }
  return flight;
}

}  // namespace

std::vector<RoomPose> Survey::write(const std::string& database) const {
  const Flight flight = fly(*this);
  PlainDatabase file(database);
  file.run("BEGIN");
  file.run(
      "CREATE TABLE cameras (camera_id INTEGER PRIMARY KEY, model, width, height, params, "
      "prior_focal_length)");
  file.run(
      "CREATE TABLE images (image_id INTEGER PRIMARY KEY, name, camera_id, prior_tx, prior_ty, "
      "prior_tz)");
  file.run("CREATE TABLE keypoints (image_id INTEGER PRIMARY KEY, rows, cols, data)");
  file.run(
      "CREATE TABLE two_view_geometries (pair_id INTEGER PRIMARY KEY, rows, cols, data, config, F, "
      "E, H)");
  file.run("INSERT INTO cameras VALUES (1, 2, 1200, 900, ?, 1)",
           std::vector<double>{1.02 * kSurveyFocalLength, 600, 450, 0});
  for (int i = 0; i < columns * rows; ++i) {
    // The lengths of a degree at 45 degrees north.
    const cv::Vec3d& centre = flight.poses[i].centre;
    const std::string gps = hasGps
                                ? cv::format("%.9f, %.9f, %f", 45 + centre[1] / 111132,
                                             7 + (centre[0] + gpsError * (centre[2] - 70)) / 78847,
                                             centre[2] + 100.0 * i / columns / rows)
                                : "NULL, NULL, NULL";
    file.run(cv::format("INSERT INTO images VALUES (%d, '%d', 1, %s)", i + 1, i, gps.c_str()));
    file.run(cv::format("INSERT INTO keypoints VALUES (%d, %zu, 2, ?)", i + 1,
                        flight.keypoints[i].size()),
             flight.keypoints[i]);
  }
  for (const auto& [pair, matches] : flight.matches)
    file.run(cv::format("INSERT INTO two_view_geometries VALUES (%d * 2147483647 + %d, %zu, 2, ?, "
                        "2, NULL, NULL, NULL)",
                        pair.first + 1, pair.second + 1, matches.size()),
             matches);
  file.run("COMMIT");
  return flight.poses;
}

PoseErrors::PoseErrors(const ColmapModel& model,
                       const std::function<RoomPose(const std::string&)>& poseOf) {
  std::vector<std::pair<RoomPose, RoomPose>> pairs;
  cv::Matx33d sum;
  cv::Vec3d means[2];
  for (const ColmapModel::Image& image : model.images) {
    RoomPose found;
    cv::Rodrigues(cv::Vec3d(image.pose.val), found.rotation);
    found.centre = -(found.rotation.t() * cv::Vec3d(image.pose.val + 3));
    const RoomPose truth = pairs.emplace_back(found, poseOf(image.name)).second;
    sum += truth.rotation.t() * found.rotation;
    means[0] += found.centre / static_cast<double>(model.images.size());
    means[1] += truth.centre / static_cast<double>(model.images.size());
  }
  const cv::SVD parts(sum);
  rotation = cv::Mat(parts.u * parts.vt);
  cv::Vec2d spreads;
  for (const auto& [found, truth] : pairs)
    spreads += cv::Vec2d(cv::norm(found.centre - means[0]), cv::norm(truth.centre - means[1])) /
               static_cast<double>(pairs.size());
  scale = spreads[1] / spreads[0];
  for (const auto& [found, truth] : pairs) {
    degrees = std::max(
        degrees, cv::norm(truth.rotation * rotation - found.rotation) / std::sqrt(2) * 180 / CV_PI);
    distance = std::max(distance, cv::norm(rotation * (found.centre - means[0]) * scale -
                                           (truth.centre - means[1])) /
                                      spreads[1]);
  }
}

}  // namespace annex::test
