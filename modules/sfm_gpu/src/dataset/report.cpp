// report.json, and the page that shows it.
#include <unordered_map>

#include <nlohmann/json.hpp>

#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>

#include "dataset/dataset.hpp"

namespace annex::sfm {
namespace {

using Json = nlohmann::ordered_json;

// report.html, which the build puts between the quotes of a raw string.
constexpr std::string_view kPage =
#include "report_page.inc"
    ;

std::string base64Of(std::string_view bytes) {
  constexpr const char* kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t i = 0; i < bytes.size(); i += 3) {
    uint32_t group = 0;
    for (size_t k = i; k < i + 3; ++k)
      group = group << 8 | (k < bytes.size() ? static_cast<uint8_t>(bytes[k]) : 0);
    for (size_t k = 0; k < 4; ++k)
      text += i + k <= bytes.size() ? kDigits[group >> (18 - 6 * k) & 63] : '=';
  }
  return text;
}

// A byte that is not UTF-8 becomes U+FFFD.
std::string textOf(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// Adds the model and its images.
void describeModel(const ReconstructedScene& scene, size_t index, Json& report) {
  const ColmapModel& model = scene.models[index];
  struct View {
    const ColmapModel::Image* image;
    Pose pose;
    detail::Lens<double> lens;
    cv::Vec2d sums;  // the number of observations, and the sum of their errors
  };
  std::unordered_map<int, View> views;
  for (const ColmapModel::Image& image : model.images)
    views.emplace(image.id,
                  View{&image, Pose::of(image.pose), lensOf(model.cameras.at(image.cameraId)), {}});
  cv::Vec2d all;
  for (const ColmapModel::Point& point : model.points) {
    for (const cv::Vec2i& seen : point.track) {
      View& view = views.at(seen[0]);
      const detail::Vec2<double> pixel =
          view.lens.project(view.pose.rotation * (vectorOf(point.position) - view.pose.centre));
      view.sums +=
          cv::Vec2d(1, cv::norm(cv::Point2d(pixel.x, pixel.y) - view.image->keypoints[seen[1]]));
    }
    all += cv::Vec2d(1, point.error) * countOf(point.track);
  }
  const auto errorOf = [](const cv::Vec2d& sums) {
    return std::round(1000 * sums[1] / sums[0]) / 1000;
  };
  report["models"].push_back(
      {{"images", model.images.size()}, {"points", model.points.size()}, {"error", errorOf(all)}});
  for (size_t i = 0; i < model.images.size(); ++i) {
    const cv::Vec2d& sums = views.at(model.images[i].id).sums;
    Json input{{"name", model.images[i].name},
               {"model", index},
               {"points", cvRound(sums[0])},
               {"error", errorOf(sums)}};
    if (index == 0 && !scene.dataset.images.empty())
      input["new_name"] = scene.dataset.images[i].name;
    if (index > 0)
      input["left_out"] =
          detail::concat("it is in model ", index, ", which shares too little with the largest");
    report["inputs"].push_back(std::move(input));
  }
}

Json reportOf(const ReconstructedScene& scene) {
  Json report{{"format_version", 1},        {"photographs", scene.photographs},
              {"origin", nullptr},          {"advice", scene.advice},
              {"warnings", scene.warnings}, {"stages", Json::array()}};
  if (const std::optional<cv::Vec3d>& origin = scene.models[0].origin)
    report["origin"] = {
        {"latitude", (*origin)[0]}, {"longitude", (*origin)[1]}, {"altitude", (*origin)[2]}};
  for (const Reconstruction::Stage& stage : scene.stages)
    report["stages"].push_back(
        {{"name", stage.name}, {"seconds", std::round(1000 * stage.seconds) / 1000}});
  for (size_t i = 0; i < scene.models.size(); ++i) describeModel(scene, i, report);
  for (const LeftOut& input : scene.leftOut)
    report["inputs"].push_back({{"name", input.name}, {"left_out", input.reason}});
  return report;
}

// The cameras are in the order of the report's first inputs.
Json viewOf(const ColmapModel& model, const std::vector<std::string>& thumbnails) {
  constexpr size_t kMostPoints = 150'000;
  std::string places;
  std::string colours;
  for (size_t i = 0; i < model.points.size();
       i += detail::divUp(model.points.size(), kMostPoints)) {
    const cv::Vec3f place = model.points[i].position;
    places.append(reinterpret_cast<const char*>(place.val), sizeof place);
    colours.append(model.points[i].colour.val, model.points[i].colour.val + 3);
  }
  Json view{{"places", base64Of(places)}, {"colours", base64Of(colours)}};
  for (size_t i = 0; i < model.images.size(); ++i) {
    const Pose pose = Pose::of(model.images[i].pose);
    const Camera& camera = model.cameras.at(model.images[i].cameraId);
    view["cameras"].push_back({{"centre", {pose.centre.x, pose.centre.y, pose.centre.z}},
                               {"rotation", pose.rotation.at},
                               {"reach",
                                {camera.size.width / focalLengthOf(camera) / 2,
                                 camera.size.height / focalLengthOf(camera) / 2}},
                               {"picture", i < thumbnails.size() ? base64Of(thumbnails[i]) : ""}});
  }
  return view;
}

}  // namespace

void writeReports(const ReconstructedScene& scene, const std::vector<std::string>& thumbnails,
                  const OutputFolder& folder) {
  Json report = reportOf(scene);
  detail::writeFile(folder.stage("report.json"), textOf(report, 1) + '\n');
  report["view"] =
      viewOf(scene.dataset.images.empty() ? scene.models[0] : scene.dataset, thumbnails);
  constexpr std::string_view kGap = "THE_REPORT";
  std::string page(kPage.substr(0, kPage.find(kGap)));
  // Without a <, no name can end the element that holds the data.
  for (const char letter : textOf(report, -1)) letter == '<' ? page += "\\u003c" : page += letter;
  detail::writeFile(folder.stage("report.html"),
                    page.append(kPage.substr(kPage.find(kGap) + kGap.size())));
}

}  // namespace annex::sfm
