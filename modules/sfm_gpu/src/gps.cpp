#include "gps.hpp"

#include <annex/detail/math/loss.hpp>

namespace annex::sfm {
namespace {

constexpr double kUsualError = 4;  // metres

// On the WGS 84 ellipsoid.
Vector earthCentredOf(const cv::Vec3d& gps) {
  constexpr double kRadius = 6378137;
  constexpr double kSquaredEccentricity = 6.69437999014e-3;
  const double sine = std::sin(gps[0] * kDegree);
  const double normal = kRadius / std::sqrt(1 - kSquaredEccentricity * sine * sine);
  const double around = normal * std::cos(gps[0] * kDegree);
  return {around * std::cos(gps[1] * kDegree), around * std::sin(gps[1] * kDegree),
          normal * (1 - kSquaredEccentricity) * sine};
}

}  // namespace

Fixes::Fixes(std::vector<Vector> centres, std::vector<cv::Vec3d> gps)
    : centres_(std::move(centres)), gps_(std::move(gps)) {
  // Longitudes are taken from the first one, since they jump at 180 degrees.
  std::vector<double> latitudes;
  std::vector<double> longitudes;
  for (const cv::Vec3d& fix : gps_) {
    latitudes.push_back(fix[0]);
    longitudes.push_back(std::remainder(fix[1] - gps_[0][1], 360));
  }
  origin_ = {medianOf(latitudes), std::remainder(gps_[0][1] + medianOf(longitudes), 360), 0};
  const Vector east{-std::sin(origin_[1] * kDegree), std::cos(origin_[1] * kDegree), 0};
  const Vector north = cross(
      Vector{east.y, -east.x, std::tan(origin_[0] * kDegree)} * std::cos(origin_[0] * kDegree),
      east);
  for (const cv::Vec3d& fix : gps_) {
    const Vector offset = earthCentredOf(fix) - earthCentredOf(origin_);
    places_.emplace_back(dot(offset, east), dot(offset, north));
  }
}

std::optional<Vector> Fixes::normal() const {
  std::vector<double> distances;
  distances.reserve(places_.size());
  for (const Flat& place : places_) distances.push_back(std::abs(place));
  const double reach = 5 * medianOf(distances);
  std::vector<Vector> centres;
  std::vector<Vector> flat;
  for (size_t i = 0; i < places_.size(); ++i) {
    if (distances[i] > reach) continue;
    centres.push_back(centres_[i]);
    flat.push_back({places_[i].real(), places_[i].imag(), 0});
  }
  if (!(spreadOf(flat).cofactors().at[8] > 0.03)) return std::nullopt;
  const Vector mean = meanOf(centres);
  Matrix products{};
  for (size_t i = 0; i < flat.size(); ++i)
    products = products + Matrix::outer(centres[i] - mean, flat[i]);
  const Matrix gradients = (spreadOf(centres) + Matrix::identity() * 0.003).inverse() * products;
  const Vector up = unit(cross(gradients.col(0), gradients.col(1)));
  return std::isfinite(up.x) ? std::optional(up) : std::nullopt;
}

std::optional<Placement> Fixes::fit(const Matrix& level) const {
  const auto flatOf = [&](size_t i) {
    return Flat(dot(level.row(0), centres_[i]), dot(level.row(1), centres_[i]));
  };
  // At first each fix is judged by its distance from the middle, and later by its residual.
  Flat factor;
  Flat shift;
  std::vector<double> misses(places_.size());
  double spread = 0;
  for (int round = 0; round < 8; ++round) {
    for (size_t i = 0; i < places_.size(); ++i)
      misses[i] = std::abs(factor * flatOf(i) + shift - places_[i]);
    const double scale = 3 * medianOf(misses) + 1e-3;
    if (round == 0) spread = medianOf(misses);
    double weights = 0;
    double squares = 0;
    Flat from;
    Flat to;
    Flat products;
    for (size_t i = 0; i < places_.size(); ++i) {
      const double weight =
          std::pow(detail::gemanMcClureShare(misses[i] * misses[i], 1 / (scale * scale)), 2);
      weights += weight;
      from += weight * flatOf(i);
      to += weight * places_[i];
      squares += weight * std::norm(flatOf(i));
      products += weight * places_[i] * std::conj(flatOf(i));
    }
    factor = (products - to * std::conj(from) / weights) / (squares - std::norm(from) / weights);
    shift = (to - factor * from) / weights;
  }
  // A poor receiver lags by many metres, which evens out only over many fixes of a large site.
  const double mostMiss = places_.size() >= 20 && spread > 15 ? 0.6 : 0.25;
  if (!(medianOf(misses) < mostMiss * spread && spread > kUsualError)) return std::nullopt;
  const double scale = std::abs(factor);
  const double height = scale * dot(level.row(2), meanOf(centres_));
  std::vector<double> altitudes;
  altitudes.reserve(gps_.size());
  for (size_t i = 0; i < gps_.size(); ++i)
    altitudes.push_back(gps_[i][2] - scale * dot(level.row(2), centres_[i]) + height);
  // A path that stands on end fits too, at a huge scale. Even drifting altitudes tell that.
  std::vector<double> gaps;
  gaps.reserve(altitudes.size());
  const double altitude = medianOf(altitudes);
  for (const double one : altitudes) gaps.push_back(std::abs(one - altitude));
  if (medianOf(gaps) > 2 * spread + 4 * kUsualError) return std::nullopt;
  return Placement{{Turn::ofVector({0, 0, std::arg(factor)}).matrix() * level,
                    scale,
                    {shift.real(), shift.imag(), -height}},
                   {origin_[0], origin_[1], altitude},
                   medianOf(misses) / spread,
                   medianOf(gaps) / spread};
}

}  // namespace annex::sfm
