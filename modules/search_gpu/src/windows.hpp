// Chooses the windows by which the forms are found: wide ones that real data seldom holds.
#pragma once

#include "forms.hpp"

namespace annex::search {

struct Window {
  const Form* form;
  int anchor;
};

struct WindowGroup {
  int width;
  int stride;  // a form's windows are at its anchor and the stride - 1 places after
  uint32_t fold;
  std::vector<Window> windows;
};

// Up to eight bytes of a form after folding, and the bits of them that may be anything.
struct WindowBits {
  WindowBits(const Form& form, int anchor, int width, uint32_t fold);

  uint64_t value = 0;
  uint64_t free = 0;
};

// No group is empty.
std::vector<WindowGroup> chooseWindows(const std::vector<Form>& forms);

}  // namespace annex::search
