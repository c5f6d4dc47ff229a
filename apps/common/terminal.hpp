// What every program shows on the terminal.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <annex/core.hpp>

namespace annex::apps {

// Calls `body` and reports what it throws. Returns its exit code, or 1 after an error.
int runGuarded(const char* name, const std::function<int()>& body);

// Prints a line on standard error, after the name that runGuarded() was given.
void warn(const std::string& message);

// What --version prints.
std::string versionLine();

enum class Escapes { Terminal, Json };

// Escapes control characters and bytes that are not UTF-8, so that no text can steer the terminal.
std::string printable(const std::string& text, Escapes escapes = Escapes::Terminal);

std::string joined(const std::vector<std::string>& parts, const std::string& separator);

// Prints which back end a stream has, and why if it is not CUDA.
void announceBackend(const Stream& stream = Stream::Null());

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_)
        .count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// A count on standard error: redrawn in place on a terminal, else a line every few seconds. The
// rate, and with it the time left, is that since the first count.
class Progress {
 public:
  // `total` is 0 if it is unknown.
  Progress(std::string unit, size_t total);
  void show(size_t done);
  // Call this before printing anything else.
  void clear() const;

 private:
  std::string unit_;
  size_t total_;
  bool onTerminal_;
  Stopwatch clock_;
  std::optional<size_t> first_;  // the count when the clock started
  double nextShown_ = 0;
};

// Shows a Progress for each stage of the library's work, and clears it when the last copy is
// destroyed.
ProgressCallback showProgress();

}  // namespace annex::apps
