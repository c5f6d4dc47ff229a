// The names from core's small maths that this module uses throughout.
#pragma once

#include <annex/detail/math/loss.hpp>
#include <annex/detail/math/normal_equations.hpp>
#include <annex/detail/thread_group.hpp>

namespace annex::geometry {

using detail::addUp;
using detail::clamped;
using detail::divUp;
using detail::greater;
using detail::lesser;
using detail::Mat3;
using detail::NormalEquations;
using detail::quotient;
using detail::Vec3;

}  // namespace annex::geometry
