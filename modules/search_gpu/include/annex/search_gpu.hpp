/// @file
/// Finds every occurrence of many byte patterns at once.
///
/// | Limit | |
/// | --- | --- |
/// | signatures | 1,000,000 |
/// | bytes in a signature, in each of its forms and between two gaps | 65,536 |
/// | gaps in a signature | 63, of up to 2^20 bytes each and 2^24 together |
/// | combinations of alternatives that differ in length | 4,096 in a signature, 500,000 in all |
/// | bytes in all forms together | 2^29 |
/// | matches that find() returns | 2^31 - 1 |
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <annex/core.hpp>

namespace annex {

/// A pattern to look for.
struct Signature {
  enum Flags {
    /// `text` is pairs of hex digits, such as `FF D8 FF E?`. A `?` is any four bits, spaces are
    /// free, and `#` starts a comment. As in YARA, `[4]` and `[2-64]` are gaps, `(50 45 | 4E)` is
    /// alternatives, and `~00` is any other byte. `[n-]` is up to 65,536 bytes more than n.
    Hex = 1,
    /// Letters match in either case: those of UTF-8 text by Unicode's simple case folding, and
    /// otherwise those of ASCII.
    IgnoreCase = 2,
    /// `text` is UTF-8, and also matches as UTF-16LE and UTF-16BE. Not with Hex.
    Utf16 = 4,
    /// `text` is UTF-8, and matches only in this encoding, or in these two.
    Utf16Le = 8,
    Utf16Be = 16,
  };

  std::string text;
  int flags = 0;
};

/// What SignatureSearcher::parseList() has read.
struct SignatureList {
  std::vector<Signature> signatures;
  std::vector<std::string> names;  ///< one for each signature; it may be empty
  /// What was left out or read in a way that the user should know, a sentence each.
  std::vector<std::string> warnings;
};

/// As a row of a matrix this is four CV_32S values.
struct SignatureMatch {
  uint64_t offset = 0;  ///< of the first byte
  int signature = 0;    ///< its place in the list
  int reserved = 0;     ///< not to be relied on
};

/// A compiled set of signatures.
///
/// A signature matches at most once at an offset. Every match is reported, overlapping and nested
/// ones too, in order of offset and then of signature. Calls block. The const functions may run on
/// several threads at once.
class ANNEX_API SignatureSearcher : public cv::Algorithm {
 public:
  /// Gets the matches in order, at most 2^20 at a time, on the caller's thread. Returning false
  /// ends the search. Without a sink a search only counts, which is faster.
  using Sink = std::function<bool(const std::vector<SignatureMatch>&)>;

  /// One search of data that arrives in pieces.
  class Feed {
   public:
    virtual ~Feed() = default;
    /// Copies host memory in. Its matches reach the sink during a later write() or finish().
    /// Returns false once the search has been ended.
    virtual bool write(const void* data, size_t size) = 0;
    /// Ends the data, and returns the number of matches.
    virtual uint64_t finish() = 0;
  };

  static cv::Ptr<SignatureSearcher> create(const std::vector<Signature>& signatures);
  /// Reads what save() wrote. save() takes a name in .yml, .yaml, .xml or .json, and writes through
  /// a temporary name.
  static cv::Ptr<SignatureSearcher> load(const std::string& path);

  /// Reads a list with a signature on each line. A line that starts with `hex:` is Hex. Any other
  /// is text with the given flags: all that follows a leading `text:`, or else the line without the
  /// blanks around it. Empty lines, and those that are `#` or start with `# `, are skipped. Errors
  /// name the line.
  static std::vector<Signature> parse(std::string_view list, int textFlags = 0);

  /// Reads the strings of YARA rules, the headers of a scalpel or foremost configuration, or a list
  /// as parse() does, whichever the text is. In such a list, a line with `\xff` escapes is also
  /// taken as those bytes, and a comment after hex digits is their name.
  static SignatureList parseList(std::string_view list, int textFlags = 0);

  /// Searches the bytes of an array of any type, row after row. Returns the number of matches.
  virtual uint64_t search(cv::InputArray data, const Sink& sink = {},
                          Stream& stream = Stream::Null()) const = 0;
  /// The same for host memory.
  virtual uint64_t searchMemory(const void* data, size_t size, const Sink& sink = {},
                                Stream& stream = Stream::Null()) const = 0;
  /// The same for a file, a device or a pipe; `-` is the standard input. After a read error the
  /// matches before it are delivered, and the exception names its offset.
  virtual uint64_t searchFile(const std::string& path, const Sink& sink = {},
                              Stream& stream = Stream::Null()) const = 0;
  /// The feed may outlive this object.
  virtual cv::Ptr<Feed> open(const Sink& sink = {}, Stream& stream = Stream::Null()) const = 0;

  /// All matches at once, as N x 4 CV_32S with a SignatureMatch in each row. From one device array
  /// to another they never pass through the host.
  virtual void find(cv::InputArray data, cv::OutputArray matches,
                    Stream& stream = Stream::Null()) const = 0;

  virtual const std::vector<Signature>& getSignatures() const = 0;
  /// The most bytes that a match can cover.
  size_t getLongestMatch() const;

  /// The most bytes of host data that are scanned at a time: from 1 to 2^28; 128 MiB by default.
  /// For files and feeds it is at most 32 MiB. It is not saved.
  virtual void setChunkSize(size_t bytes) = 0;
  virtual size_t getChunkSize() const = 0;

  /// Searches report the bytes done after each chunk, with the number of matches as the value.
  virtual void setProgressCallback(ProgressCallback callback) = 0;
};

}  // namespace annex
