// The strings of YARA rules. Everything else in a rule is only stepped over.
#include <algorithm>
#include <set>

#include <annex/detail/error.hpp>

#include "lists/lists.hpp"
#include "pattern.hpp"

namespace annex::search {
namespace {

struct Token {
  enum class Kind { End, Word, Text, Regex, Sign };

  bool is(std::string_view other) const {
    return (kind == Kind::Word || kind == Kind::Sign) && text == other;
  }

  Kind kind = Kind::End;
  std::string_view text;  // without its quotes
  size_t line = 0;
};

class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {}

  Token next() {
    skipSpaces();
    if (rest_.empty()) return {Token::Kind::End, {}, line_};
    const char first = rest_[0];
    if (first == '"' || first == '/') return delimited(first);
    const auto isOfWord = [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '_';
    };
    const bool isWord = first == '$' || isOfWord(first);
    const size_t length =
        isWord ? std::find_if_not(rest_.begin() + 1, rest_.end(), isOfWord) - rest_.begin() : 1;
    return {isWord ? Token::Kind::Word : Token::Kind::Sign, take(length), line_};
  }

  Token peek() const { return Lexer(*this).next(); }

  // After a {: what stands before the }, on one line and without comments.
  std::string hexString() {
    std::string digits;
    for (size_t before = rest_.size();; before = rest_.size()) {
      skipSpaces();
      detail::require(!rest_.empty(), "line ", line_,
                      ": a hex string of this YARA rule lacks its }");
      const bool isSpaced = rest_.size() < before && !digits.empty();
      const char letter = take(1)[0];
      if (letter == '}') return digits;
      digits.append(isSpaced ? " " : "") += letter;
    }
  }

 private:
  std::string_view take(size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    line_ += std::count(taken.begin(), taken.end(), '\n');
    return taken;
  }

  void skipSpaces() {
    while (true) {
      take(rest_.find_first_not_of(" \t\r\n"));
      if (rest_.substr(0, 2) == "//") {
        take(rest_.find_first_of("\r\n"));
      } else if (rest_.substr(0, 2) == "/*") {
        take(std::min(rest_.find("*/", 2), rest_.size()) + 2);
      } else if (rest_.substr(0, 3) == "\xef\xbb\xbf") {
        take(3);
      } else {
        return;
      }
    }
  }

  // One that the line does not close is just a sign.
  Token delimited(char mark) {
    size_t end = 1;
    while (end < rest_.size() && rest_[end] != mark && rest_[end] != '\n')
      end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size() || rest_[end] != mark)
      return {Token::Kind::Sign, take(end).substr(0, 1), line_};
    return {mark == '"' ? Token::Kind::Text : Token::Kind::Regex, take(end + 1).substr(1, end - 1),
            line_};
  }

  std::string_view rest_;
  size_t line_ = 1;
};

class RuleReader {
 public:
  RuleReader(std::string_view text, int textFlags) : lexer_(text), textFlags_(textFlags) {}

  SignatureList readAll() {
    list_.warnings.emplace_back(
        "these are YARA rules: each string is searched for by itself, and conditions are not "
        "evaluated");
    for (Token token = lexer_.next(); token.kind != Token::Kind::End; token = lexer_.next()) {
      if (token.is("rule")) {
        readRule();
      } else if (token.is("include")) {
        warn(token,
             "the included " + std::string(lexer_.next().text) + " is not read; name it too");
      } else if (token.is("import")) {
        lexer_.next();
      } else {
        detail::require(
            token.is("private") || token.is("global") || token.is("`") || token.is("yara"), "line ",
            token.line, ": a YARA rule should start here");
      }
    }
    return std::move(list_);
  }

 private:
  void warn(const Token& token, const std::string& text) {
    list_.warnings.push_back(detail::concat("line ", token.line, ": ", text));
  }

  void readRule() {
    const Token rule = lexer_.next();
    bool hasStrings = false;
    for (Token token = lexer_.next(); !token.is("}"); token = lexer_.next()) {
      detail::require(token.kind != Token::Kind::End && !token.is("rule"), "line ", rule.line,
                      ": the YARA rule ", rule.text, " lacks its }");
      if (token.kind != Token::Kind::Word || token.text[0] != '$' || !lexer_.peek().is("="))
        continue;
      lexer_.next();
      readString(std::string(rule.text) + ":" + std::string(token.text));
      hasStrings = true;
    }
    if (!hasStrings) warn(rule, std::string(rule.text) + " has no strings, and is left out");
  }

  std::set<std::string_view> readModifiers() {
    static const std::set<std::string_view> kKnown{"ascii", "base64", "base64wide", "fullword",
                                                   "i",     "is",     "nocase",     "private",
                                                   "s",     "si",     "wide",       "xor"};
    std::set<std::string_view> modifiers;
    while (lexer_.peek().kind == Token::Kind::Word && kKnown.count(lexer_.peek().text) > 0) {
      modifiers.insert(lexer_.next().text);
      if (!lexer_.peek().is("(")) continue;
      for (Token token = lexer_.next(); token.kind != Token::Kind::End && !token.is(")");)
        token = lexer_.next();
    }
    return modifiers;
  }

  void readString(const std::string& name) {
    const Token value = lexer_.next();
    if (value.is("{"))
      return addOrWarn(list_, {lexer_.hexString(), Signature::Hex}, name, value.line);
    detail::require(value.kind == Token::Kind::Text || value.kind == Token::Kind::Regex, "line ",
                    value.line, ": the YARA string ", name,
                    " must be in quotes, braces or slashes");
    const std::set<std::string_view> modifiers = readModifiers();
    if (value.kind == Token::Kind::Regex)
      return warn(value, name + " is left out, as it is a regular expression");
    for (const char* other : {"base64", "base64wide"}) {
      if (modifiers.count(other) > 0) return warn(value, name + " is left out, as it has " + other);
    }
    if (modifiers.count("xor") > 0)
      warn(value, name + " is searched for only as written, as xor is not evaluated");
    if (modifiers.count("fullword") > 0)
      warn(value, name + " is also found within words, as fullword is not evaluated");
    const std::string bytes = unescaped(value);
    const int cases =
        modifiers.count("nocase") > 0 ? Signature::IgnoreCase : textFlags_ & Signature::IgnoreCase;
    const bool isWide = modifiers.count("wide") > 0;
    const bool isNarrow = !isWide || modifiers.count("ascii") > 0;
    // To YARA all but ASCII is bytes, which `wide` only spreads out.
    if (std::all_of(bytes.begin(), bytes.end(),
                    [](char byte) { return byte >= ' ' && byte <= '~'; })) {
      if (isNarrow) addOrWarn(list_, {bytes, cases | textFlags_}, name, value.line);
      if (isWide) addOrWarn(list_, {bytes, cases | Signature::Utf16Le}, name, value.line);
      return;
    }
    std::string wide;
    for (const char byte : bytes) wide += {byte, '\0'};
    // The caller's flags are for text, and go beyond what YARA would find.
    const Signature narrow = textFlags_ != 0 && isUtf8(bytes)
                                 ? Signature{bytes, cases | textFlags_}
                                 : Signature{hexOf(bytes), Signature::Hex | cases};
    if (isNarrow) addOrWarn(list_, narrow, name, value.line);
    if (isWide) addOrWarn(list_, {hexOf(wide), Signature::Hex | cases}, name, value.line);
  }

  static std::string unescaped(const Token& token) {
    std::string bytes;
    for (std::string_view rest = token.text; !rest.empty();) {
      const char letter = rest[0];
      rest.remove_prefix(1);
      const int byte = letter == '\\' ? takeEscape(rest) : static_cast<uint8_t>(letter);
      detail::require(byte >= 0, "line ", token.line, ": the YARA string has an unknown escape");
      bytes += static_cast<char>(byte);
    }
    return bytes;
  }

  Lexer lexer_;
  int textFlags_;
  SignatureList list_;
};

}  // namespace

// A keyword can be "rule one" too, so this wants the brace and the first section.
bool isYara(std::string_view text) {
  constexpr int kMostTokens = 400;
  Lexer lexer(text);
  bool isInRule = false;
  for (int i = 0; i < kMostTokens; ++i) {
    const Token token = lexer.next();
    if (token.is("include") && i == 0 && lexer.peek().text.find(".yar") != std::string_view::npos)
      return true;
    isInRule = isInRule || token.is("rule");
    if (!isInRule || !token.is("{")) continue;
    const Token section = lexer.next();
    if ((section.is("meta") || section.is("strings") || section.is("condition")) &&
        lexer.next().is(":"))
      return true;
  }
  return false;
}

SignatureList readYara(std::string_view text, int textFlags) {
  return RuleReader(text, textFlags).readAll();
}

}  // namespace annex::search
