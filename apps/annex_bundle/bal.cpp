#include "annex_bundle/bal.hpp"

#include <algorithm>
#include <charconv>

namespace annex::apps {
namespace {

class Numbers {
 public:
  explicit Numbers(const Path& path)
      : path_(path), content_(readFile(path, size_t{16} << 30)), rest_(withoutBom(content_)) {
    if (rest_.substr(0, 3) == "BZh") fail("is compressed; unpack it with bunzip2");
  }

  template <typename T>
  T take(const char* what) {
    if (atEnd()) fail(std::string("ends where ") + what + " should be");
    T value{};
    const char* end = rest_.data() + rest_.size();
    const std::from_chars_result result =
        std::from_chars(rest_.data() + (rest_[0] == '+' ? 1 : 0), end, value);
    if (result.ec != std::errc() || (result.ptr != end && !isSeparator(*result.ptr)))
      fail(std::string(what) + " is not a number of the right kind");
    rest_.remove_prefix(result.ptr - rest_.data());
    return value;
  }

  bool atEnd() {
    while (!rest_.empty() && isSeparator(rest_[0])) rest_.remove_prefix(1);
    return rest_.empty();
  }
  size_t bytesLeft() const { return rest_.size(); }

  [[noreturn]] void fail(const std::string& cause) const {
    throw std::runtime_error(
        path_.string() + ": line " +
        std::to_string(1 + std::count(content_.begin(),
                                      content_.end() - static_cast<ptrdiff_t>(rest_.size()),
                                      '\n')) +
        ": " + cause);
  }

 private:
  static bool isSeparator(char letter) {
    return letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t';
  }

  Path path_;
  std::string content_;
  std::string_view rest_;
};

}  // namespace

BalProblem BalProblem::read(const Path& path) {
  Numbers file(path);
  const size_t images = file.take<unsigned>("the number of cameras");
  const size_t points = file.take<unsigned>("the number of points");
  const size_t observations = file.take<unsigned>("the number of observations");
  if (2 * (9 * images + 3 * points + 4 * observations) > file.bytesLeft())
    file.fail("the file is too short for these numbers of cameras, points and observations");
  BalProblem problem;
  for (size_t i = 0; i < observations; ++i) {
    problem.observations.push_back(
        {file.take<int>("a camera's index"), file.take<int>("a point's index")});
    problem.pixels.push_back({file.take<double>("a pixel"), file.take<double>("a pixel")});
  }
  problem.poses.resize(images);
  problem.cameras.assign(images, Camera::ideal(CameraModel::Bal, {}, 1));
  for (size_t i = 0; i < images; ++i) {
    for (double& value : problem.poses[i].val) value = file.take<double>("a pose");
    for (double& value : problem.cameras[i].parameters) value = file.take<double>("a camera");
  }
  problem.points.resize(points);
  for (cv::Vec3d& point : problem.points) {
    for (double& value : point.val) value = file.take<double>("a point");
  }
  if (!file.atEnd()) file.fail("there are more numbers than the first line says");
  return problem;
}

void BalProblem::write(const Path& path) const {
  std::string text;
  const auto put = [&](auto value, char end = '\n') {
    char digits[32];
    text.append(digits, std::to_chars(digits, digits + sizeof digits, value).ptr) += end;
  };
  put(poses.size(), ' ');
  put(points.size(), ' ');
  put(observations.size());
  for (size_t i = 0; i < observations.size(); ++i) {
    put(observations[i][0], ' ');
    put(observations[i][1], ' ');
    put(pixels[i][0], ' ');
    put(pixels[i][1]);
  }
  for (size_t i = 0; i < poses.size(); ++i) {
    for (const double value : poses[i].val) put(value);
    for (const double value : cameras[i].parameters) put(value);
  }
  for (const cv::Vec3d& point : points) {
    for (const double value : point.val) put(value);
  }
  writeFile(path, text);
}

}  // namespace annex::apps
