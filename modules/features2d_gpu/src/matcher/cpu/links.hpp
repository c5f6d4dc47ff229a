#pragma once

#include "matcher/engine.hpp"

namespace annex::match::cpu {

// As Engine::prepareLinks.
LinkSearch prepareLinks(detail::Context& context, const std::vector<Descriptors>& sets, Norm norm,
                        bool isGuided);

}  // namespace annex::match::cpu
