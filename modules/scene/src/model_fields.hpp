// Reads and writes the fields of COLMAP's model files. The binary and the text form have the same
// fields in nearly the same order, so colmap_model.cpp lists them once.
#pragma once

#include <charconv>
#include <cstring>

#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>

namespace annex::detail {

class FieldReader {
 public:
  FieldReader(const std::filesystem::path& path, bool isText)
      : path_(path),
        isText_(isText),
        content_(readFile(path, size_t{16} << 30)),
        rest_(isText ? withoutBom(content_) : content_) {
    if (!isText) records_ = take<uint64_t>();
  }

  bool isText() const { return isText_; }

  // Moves to the next record, if there is one.
  bool nextRecord() {
    if (!isText_) return records_-- > 0;
    while (!rest_.empty()) {
      nextLine();
      if (hasMore() && line_[0] != '#') return true;
    }
    return false;
  }

  void nextLine() {
    if (!isText_) return;
    line_ = rest_.substr(0, rest_.find_first_of("\r\n"));
    rest_.remove_prefix(line_.size());
    rest_.remove_prefix(rest_.substr(0, 2) == "\r\n" ? 2 : std::min<size_t>(rest_.size(), 1));
    line_ = line_.substr(0, line_.find_last_not_of(kBlanks) + 1);
    ++lineNumber_;
  }

  // Calls readOne() for each item of a list, which has a count or else fills the line.
  template <typename ReadOne>
  void forList(ReadOne readOne) {
    for (uint64_t left = isText_ ? 0 : take<uint64_t>(); isText_ ? hasMore() : left > 0; --left)
      readOne();
  }

  template <typename T>
  T take() {
    T value{};
    if (isText_) {
      const std::string_view text = word();
      const std::from_chars_result result =
          std::from_chars(text.data(), text.data() + text.size(), value);
      if (result.ec != std::errc() || result.ptr != text.data() + text.size())
        fail("a number is missing or malformed");
      return value;
    }
    if (rest_.size() < sizeof value) fail("is cut short");
    rest_.copy(reinterpret_cast<char*>(&value), sizeof value);
    rest_.remove_prefix(sizeof value);
    return value;
  }

  std::string_view word() {
    hasMore();
    const std::string_view text = line_.substr(0, line_.find_first_of(kBlanks));
    line_.remove_prefix(text.size());
    return text;
  }

  // Up to a zero byte, or to the end of the line.
  std::string name() {
    if (isText_) return std::string(hasMore() ? line_ : "");
    std::string text;
    for (char letter = take<char>(); letter != 0; letter = take<char>()) text += letter;
    return text;
  }

  [[noreturn]] void fail(const std::string& cause) const {
    reject(path_.string(), isText_ ? concat(": line ", lineNumber_) : "", ": ", cause);
  }

 private:
  static constexpr const char* kBlanks = " \t\r";

  bool hasMore() {
    line_.remove_prefix(std::min(line_.find_first_not_of(kBlanks), line_.size()));
    return !line_.empty();
  }

  std::filesystem::path path_;
  bool isText_;
  std::string content_;
  std::string_view rest_;
  std::string_view line_;
  size_t lineNumber_ = 0;
  uint64_t records_ = 0;
};

class FieldWriter {
 public:
  // `heading` names the fields, for the text form.
  FieldWriter(bool isText, size_t records, const char* heading)
      : isText_(isText), content_(isText ? heading : "") {
    count(records);
  }

  bool isText() const { return isText_; }
  const std::string& content() const { return content_; }

  template <typename T>
  void put(T value) {
    if (!isText_)
      return static_cast<void>(
          content_.append(reinterpret_cast<const char*>(&value), sizeof value));
    char text[32];
    word({text, static_cast<size_t>(std::to_chars(text, text + sizeof text, value).ptr - text)});
  }

  void word(std::string_view text) {
    if (isText_ && content_.back() != '\n') content_ += ' ';
    content_ += text;
    if (!isText_) content_ += '\0';
  }

  void count(uint64_t items) {
    if (!isText_) put(items);
  }
  void endLine() {
    if (isText_) content_ += '\n';
  }

 private:
  bool isText_;
  std::string content_;
};

}  // namespace annex::detail
