#include "common/program.hpp"

#include <iostream>

#include <opencv2/core.hpp>
#include <opencv2/core/utils/logger.hpp>

namespace annex::samples {
namespace {

const char* programName = "";

}  // namespace

void warn(const std::string& message) {
  std::cerr << programName << ": " << printable(message) << '\n';
}

int runGuarded(const char* name, const std::function<int()>& body) {
  programName = name;
  try {
    // OpenCV would repeat our messages, with the file names unescaped.
    cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
    const int status = body();
    if (!std::cout.flush()) throw std::runtime_error("the standard output cannot be written");
    return status;
  } catch (const CLI::ParseError& error) {
    warn(std::string(error.what()) + "; see --help");
    return 2;
  } catch (const cv::Exception& error) {
    warn(error.err);
  } catch (const std::exception& error) {
    warn(error.what());
  }
  return 1;
}

int runProgram(const char* name, const char* description, int argc, char** argv,
               const std::function<void(CLI::App&)>& declare, const std::function<int()>& body) {
  return runGuarded(name, [&] {
    CLI::App app(description, name);
    app.footer("ANNEX_BACKEND=cuda or cpu chooses the back end.");
    declare(app);
    try {
      app.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return app.exit(request);
    }
    return body();
  });
}

}  // namespace annex::samples
