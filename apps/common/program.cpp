#include "common/program.hpp"

namespace annex::apps {
namespace {

// After an option's name, shows only the kind of its value, its choices and its default.
struct PlainFormatter : CLI::Formatter {
  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_items_expected_max() == 0 || option->get_positional()) return {};
    const std::string type = option->get_type_name();
    std::string text = type.find("INT") < type.find(':')     ? " N"
                       : type.find("FLOAT") < type.find(':') ? " X"
                                                             : " TEXT";
    if (const size_t open = type.find('{'); open != std::string::npos)
      text = ' ' + type.substr(open, type.find('}') + 1 - open);
    if (option->get_required()) return text + " (required)";
    return option->get_default_str().empty() ? text : text + " (" + option->get_default_str() + ")";
  }
};

}  // namespace

int runProgram(const char* name, const char* description, int argc, char** argv,
               const std::function<void(CLI::App&)>& declare, const std::function<int()>& body) {
  return runGuarded(name, [&] {
    CLI::App app(description, name);
    app.footer("ANNEX_BACKEND=cuda or cpu chooses the back end.");
    app.formatter(std::make_shared<PlainFormatter>());
    app.set_version_flag("--version", versionLine());
    declare(app);
    try {
      app.parse(argc, argv);
      return body();
    } catch (const CLI::Success& request) {
      return app.exit(request);
    } catch (const CLI::ParseError& error) {
      warn(std::string(error.what()) + "; see --help");
      return 2;
    }
  });
}

}  // namespace annex::apps
