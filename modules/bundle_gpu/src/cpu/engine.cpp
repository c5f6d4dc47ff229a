#include "engine.hpp"

namespace annex::bundle {

std::unique_ptr<Engine> makeCpuEngine(detail::Context& context, const Input& input) {
  return makeEngine(detail::CpuExecutor{context}, input);
}

}  // namespace annex::bundle
