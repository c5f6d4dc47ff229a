#include "common/terminal.hpp"

#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <locale>
#include <utility>

#include <opencv2/core/utils/logger.hpp>

namespace annex::apps {
namespace {

const char* programName = "";

}  // namespace

void warn(const std::string& message) {
  std::cerr << programName << ": " << printable(message) << '\n';
}

std::string versionLine() {
  return std::string(programName) + " (cvannex) " + ANNEX_PROGRAM_VERSION;
}

int runGuarded(const char* name, const std::function<int()>& body) {
  programName = name;
  // A line goes out in one piece, or the output of other threads and MPI ranks could split it.
  std::setvbuf(stderr, nullptr, _IOLBF, BUFSIZ);
  std::cerr << std::nounitbuf;
  try {
    // OpenCV would repeat our messages, with the file names unescaped.
    cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
    const int status = body();
    if (!std::cout.flush()) throw std::runtime_error("the standard output cannot be written");
    return status;
  } catch (const cv::Exception& error) {
    warn(error.err);
  } catch (const std::exception& error) {
    warn(error.what());
  }
  return 1;
}

std::string printable(const std::string& text, Escapes escapes) {
  using Decoder = std::codecvt<char32_t, char, std::mbstate_t>;
  const auto& decoder = std::use_facet<Decoder>(std::locale::classic());
  const bool json = escapes == Escapes::Json;
  std::string safe;
  const char* end = text.data() + text.size();
  for (const char *first = text.data(), *next = first; first < end; first = next) {
    std::mbstate_t state{};
    char32_t letter = 0;
    char32_t* written = nullptr;
    decoder.in(state, first, end, next, &letter, &letter + 1, written);
    const auto within = [&](char32_t low, char32_t high) {
      return letter >= low && letter <= high;
    };
    const bool valid = next > first && !within(0xd800, 0xdfff);
    // The last two ranges break lines and reverse the direction of writing.
    const bool steers =
        letter < 0x20 || within(0x7f, 0x9f) || within(0x2028, 0x202e) || within(0x2066, 0x2069);
    if (valid && !steers) {
      safe.append(json && (letter == '"' || letter == '\\') ? "\\" : "").append(first, next);
    } else if (valid && json) {
      safe += cv::format("\\u%04x", static_cast<unsigned>(letter));
    } else {
      safe += cv::format(json ? "\\\\x%02x" : "\\x%02x", static_cast<unsigned char>(*first));
      next = first + 1;
    }
  }
  return safe;
}

std::string joined(const std::vector<std::string>& parts, const std::string& separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text += (i == 0 ? "" : separator) + parts[i];
  return text;
}

void announceBackend(const Stream& stream) {
  const DeviceInfo device = stream.deviceInfo();
  if (stream.backend() == Backend::CUDA) {
    std::cout << "back end: CUDA, " << device.name << '\n';
    return;
  }
  std::cout << "back end: CPU, " << device.multiProcessorCount << " threads";
  if (const std::string reason = getCudaUnavailableReason(); !reason.empty())
    std::cout << " (" << reason << ")";
  std::cout << '\n';
}

Progress::Progress(std::string unit, size_t total)
    : unit_(std::move(unit)), total_(total), onTerminal_(isatty(STDERR_FILENO) != 0) {}

void Progress::show(size_t done) {
  if (!first_) {
    first_ = done;
    clock_ = {};
  }
  const double now = clock_.milliseconds();
  if (now < nextShown_) return;
  nextShown_ = now + (onTerminal_ ? 100 : 5000);
  clear();
  std::cerr << done << (done <= total_ ? " of " + std::to_string(total_) : "") << ' ' << unit_;
  if (done > *first_) {
    const double rate = 1000 * static_cast<double>(done - *first_) / now;
    std::cerr << cv::format(", %.1f a second", rate);
    if (done < total_) {
      const long left = std::lround(static_cast<double>(total_ - done) / rate);
      std::cerr << cv::format(", %ld:%02ld:%02ld left", left / 3600, left / 60 % 60, left % 60);
    }
  }
  std::cerr << (onTerminal_ ? "" : "\n") << std::flush;
}

void Progress::clear() const {
  if (onTerminal_) std::cerr << "\r\033[K" << std::flush;
}

ProgressCallback showProgress() {
  const std::shared_ptr<std::optional<Progress>> line(new std::optional<Progress>(),
                                                      [](std::optional<Progress>* last) {
                                                        if (*last) (*last)->clear();
                                                        delete last;
                                                      });
  return [line, unit = std::string(), total = int64_t{-1}](const ProgressReport& report) mutable {
    if (report.unit != unit || report.total != total)
      line->emplace(unit = report.unit, total = report.total);
    if (*line) (*line)->show(report.done);
    return true;
  };
}

}  // namespace annex::apps
