// libyara as a reference, if the build has it.
#pragma once

#ifdef ANNEX_WITH_YARA
#include <set>

#include <yara.h>

#include "search_gpu/checks.hpp"

namespace annex::test {

// Offsets, with the names of their strings.
using Named = std::set<std::pair<uint64_t, std::string>>;

inline Named matchesOfYara(const std::string& source, const std::string& data) {
  Named found;
  // libyara does not align its matches.
  const auto onRule = [](YR_SCAN_CONTEXT* context, int message, void* rule,
                         void* out) __attribute__((no_sanitize("alignment"))) {
    YR_STRING* string = nullptr;
    YR_MATCH* match = nullptr;
    if (message != CALLBACK_MSG_RULE_MATCHING) return CALLBACK_CONTINUE;
    const YR_RULE* own = static_cast<YR_RULE*>(rule);
    yr_rule_strings_foreach(own, string) {
      yr_string_matches_foreach(context, string, match) static_cast<Named*>(out)->emplace(
          static_cast<uint64_t>(match->offset),
          std::string(own->identifier) + ":" + string->identifier);
    }
    return CALLBACK_CONTINUE;
  };
  YR_COMPILER* compiler = nullptr;
  YR_RULES* rules = nullptr;
  CV_Assert(yr_initialize() == 0 && yr_compiler_create(&compiler) == 0);
  CV_Assert(yr_compiler_add_string(compiler, source.c_str(), nullptr) == 0 &&
            yr_compiler_get_rules(compiler, &rules) == 0);
  CV_Assert(yr_rules_scan_mem(rules, reinterpret_cast<const uint8_t*>(data.data()), data.size(), 0,
                              onRule, &found, 0) == 0);
  yr_rules_destroy(rules);
  yr_compiler_destroy(compiler);
  yr_finalize();
  return found;
}

}  // namespace annex::test
#endif
