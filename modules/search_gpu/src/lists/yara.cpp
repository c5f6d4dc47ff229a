// The strings of YARA rules. Everything else in a rule is only stepped over.
#include <algorithm>
#include <cstdlib>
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

struct Modifiers {
  bool has(std::string_view name) const { return names.count(name) > 0; }

  std::set<std::string_view> names;
  // The keys of xor. Without it the only key is 0, which changes nothing.
  int firstKey = 0;
  int lastKey = 0;
};

class RuleReader {
 public:
  RuleReader(std::string_view text, int textFlags, const Include& include)
      : lexer_(text), textFlags_(textFlags), include_(include) {}

  SignatureList readAll() {
    list_.warnings.emplace_back(
        "these are YARA rules: each string is searched for by itself, and conditions are not "
        "evaluated");
    for (Token token = lexer_.next(); token.kind != Token::Kind::End; token = lexer_.next()) {
      if (token.is("rule")) {
        readRule();
      } else if (token.is("include")) {
        readInclude(lexer_.next());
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

  void readInclude(const Token& name) {
    detail::require(name.kind == Token::Kind::Text, "line ", name.line,
                    ": include needs a name in quotes");
    if (!include_)
      return warn(name, "the included " + std::string(name.text) +
                            " is not read, since these rules are no file");
    const SignatureList other = include_(std::string(name.text));
    list_.signatures.insert(list_.signatures.end(), other.signatures.begin(),
                            other.signatures.end());
    list_.names.insert(list_.names.end(), other.names.begin(), other.names.end());
    list_.warnings.insert(list_.warnings.end(), other.warnings.begin(), other.warnings.end());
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

  Modifiers readModifiers() {
    static const std::set<std::string_view> kKnown{"ascii", "base64", "base64wide", "fullword",
                                                   "i",     "is",     "nocase",     "private",
                                                   "s",     "si",     "wide",       "xor"};
    Modifiers modifiers;
    while (lexer_.peek().kind == Token::Kind::Word && kKnown.count(lexer_.peek().text) > 0) {
      const Token name = lexer_.next();
      modifiers.names.insert(name.text);
      if (name.is("xor")) readKeys(modifiers);
      if (!lexer_.peek().is("(")) continue;
      for (Token token = lexer_.next(); token.kind != Token::Kind::End && !token.is(")");)
        token = lexer_.next();
    }
    return modifiers;
  }

  // After xor: nothing, (key) or (first-last).
  void readKeys(Modifiers& modifiers) {
    modifiers.lastKey = UINT8_MAX;
    if (!lexer_.peek().is("(")) return;
    const size_t line = lexer_.next().line;
    const auto readKey = [&] {
      const std::string text(lexer_.next().text);
      const int base = text.rfind("0x", 0) == 0 ? 16 : text.rfind("0o", 0) == 0 ? 8 : 10;
      char* end = nullptr;
      const long key = std::strtol(text.c_str() + (base == 10 ? 0 : 2), &end, base);
      return !text.empty() && *end == 0 && key <= UINT8_MAX ? static_cast<int>(key) : -1;
    };
    modifiers.firstKey = modifiers.lastKey = readKey();
    Token next = lexer_.next();
    if (next.is("-")) {
      modifiers.lastKey = readKey();
      next = lexer_.next();
    }
    detail::require(
        next.is(")") && modifiers.firstKey >= 0 && modifiers.firstKey <= modifiers.lastKey, "line ",
        line, ": xor takes a key or a range of keys from 0 to 255");
  }

  void readString(const std::string& name) {
    const Token value = lexer_.next();
    if (value.is("{"))
      return addOrWarn(list_, {lexer_.hexString(), Signature::Hex}, name, value.line);
    detail::require(value.kind == Token::Kind::Text || value.kind == Token::Kind::Regex, "line ",
                    value.line, ": the YARA string ", name,
                    " must be in quotes, braces or slashes");
    const Modifiers modifiers = readModifiers();
    if (value.kind == Token::Kind::Regex)
      return warn(value, name + " is left out, as it is a regular expression");
    for (const char* other : {"base64", "base64wide"}) {
      if (modifiers.has(other)) return warn(value, name + " is left out, as it has " + other);
    }
    const std::string bytes = unescaped(value);
    for (int key = modifiers.firstKey; key <= modifiers.lastKey; ++key) {
      const size_t warnings = list_.warnings.size();
      for (const Signature& signature : signaturesOf(bytes, modifiers, static_cast<char>(key)))
        addOrWarn(list_, signature, name, value.line);
      if (list_.warnings.size() > warnings) return;
    }
  }

  // To YARA all but ASCII is bytes, which `wide` only spreads out. The caller's flags are for text,
  // and go beyond what YARA would find.
  std::vector<Signature> signaturesOf(std::string bytes, const Modifiers& modifiers,
                                      char key) const {
    const int callers = key == 0 ? textFlags_ : 0;
    const int common =
        (modifiers.has("nocase") ? Signature::IgnoreCase : callers & Signature::IgnoreCase) |
        (modifiers.has("fullword") ? Signature::FullWord : 0);
    const bool isAscii = key == 0 && std::all_of(bytes.begin(), bytes.end(), [](char byte) {
                           return byte >= ' ' && byte <= '~';
                         });
    std::string wide;
    for (char& byte : bytes) wide += {byte = static_cast<char>(byte ^ key), key};
    std::vector<Signature> signatures;
    if (!modifiers.has("wide") || modifiers.has("ascii")) {
      signatures.push_back(isAscii || (callers != 0 && isUtf8(bytes))
                               ? Signature{bytes, common | callers}
                               : Signature{hexOf(bytes), common | Signature::Hex});
    }
    if (modifiers.has("wide")) {
      const int word = modifiers.has("fullword") ? Signature::FullWordUtf16Le : 0;
      signatures.push_back(isAscii ? Signature{bytes, common | Signature::Utf16Le}
                                   : Signature{hexOf(wide), common | word | Signature::Hex});
    }
    return signatures;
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
  const Include& include_;
  SignatureList list_;
};

}  // namespace

// A keyword can be "rule one" too, so this wants the brace and the first section.
bool isYara(std::string_view text) {
  constexpr int kMostTokens = 400;
  Lexer lexer(text);
  bool isInRule = false;
  bool hasOtherWords = false;
  for (int i = 0; i < kMostTokens; ++i) {
    const Token token = lexer.next();
    if (token.is("include") && lexer.peek().kind == Token::Kind::Text &&
        lexer.peek().text.find_first_of("./") != std::string_view::npos && !hasOtherWords)
      return true;
    hasOtherWords = hasOtherWords || !(token.is("import") || token.kind == Token::Kind::Text);
    isInRule = isInRule || token.is("rule");
    if (!isInRule || !token.is("{")) continue;
    const Token section = lexer.next();
    if ((section.is("meta") || section.is("strings") || section.is("condition")) &&
        lexer.next().is(":"))
      return true;
  }
  return false;
}

SignatureList readYara(std::string_view text, int textFlags, const Include& include) {
  return RuleReader(text, textFlags, include).readAll();
}

}  // namespace annex::search
