// The readers of lists of signatures. Their errors start with the line.
#pragma once

#include <annex/search_gpu.hpp>

namespace annex::search {

// The lines of a text, without byte order marks.
class Lines {
 public:
  // Throws if it is UTF-16.
  explicit Lines(std::string_view text);

  // Returns false at the end. Throws at a zero byte.
  bool next();

  std::string_view line;
  size_t number = 0;

 private:
  std::string_view rest_;
};

std::string_view trimmed(std::string_view text);

// As the text of a Hex signature.
std::string hexOf(std::string_view bytes);

// Takes the escape at the front of `text`, after its backslash: \xff, \377, or one of `letters`,
// such as the n of \n. \s is a space. Returns -1, and takes nothing, for any other.
int takeEscape(std::string_view& text, std::string_view letters = "nrts\"\\");

// Warns if the list's last signature has a gap such as [8-], whose limit is ours.
void warnOfOpenGap(SignatureList& list, size_t line);

// Adds a signature of another tool. If it passes a limit, it is left out with a warning instead.
void addOrWarn(SignatureList& list, const Signature& signature, const std::string& name,
               size_t line);

// lines.cpp. The format of SignatureSearcher::parse(). With `guesses`, escapes are read too.
SignatureList readLines(std::string_view text, int textFlags, bool guesses);

// yara.cpp
bool isYara(std::string_view text);
// Without `include`, an included file is only named in a warning.
using Include = std::function<SignatureList(const std::string& name)>;
SignatureList readYara(std::string_view text, int textFlags, const Include& include = {});

// scalpel.cpp
bool isScalpel(std::string_view text);
SignatureList readScalpel(std::string_view text);

}  // namespace annex::search
