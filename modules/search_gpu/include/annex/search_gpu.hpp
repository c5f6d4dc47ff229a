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
    /// As YARA's `fullword`: no ASCII letter or digit is next to the match, in the match's own
    /// encoding. The pattern must have no gap that varies.
    FullWord = 32,
    /// The same for Hex bytes that stand for UTF-16LE text.
    FullWordUtf16Le = 64,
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
  /// The same for a file of up to 1 GiB, with the files that its YARA rules include. Errors and
  /// warnings start with the name of the file.
  static SignatureList readList(const std::string& path, int textFlags = 0);

  /// Searches the bytes of an array of any type, row after row. Returns the number of matches.
  virtual uint64_t search(cv::InputArray data, const Sink& sink = {},
                          Stream& stream = Stream::Null()) const = 0;
  /// The same for host memory.
  virtual uint64_t searchMemory(const void* data, size_t size, const Sink& sink = {},
                                Stream& stream = Stream::Null()) const = 0;
  /// The same for a file, a device or a pipe; `-` is the standard input. The first file of an E01
  /// or a split image stands for the disk in it. After a read error the matches before it are
  /// delivered, and the exception names its offset.
  virtual uint64_t searchFile(const std::string& path, const Sink& sink = {},
                              Stream& stream = Stream::Null()) const = 0;
  /// The feed may outlive this object.
  virtual cv::Ptr<Feed> open(const Sink& sink = {}, Stream& stream = Stream::Null()) const = 0;

  /// All matches at once, as N x 4 CV_32S with a SignatureMatch in each row. From one device array
  /// to another they never pass through the host.
  virtual void find(cv::InputArray data, cv::OutputArray matches,
                    Stream& stream = Stream::Null()) const = 0;

  /// The same for the memory of the stream's back end, which may be too long for one row of an
  /// array. Returns the number of matches, and with noArray() only counts.
  virtual uint64_t findInBackendMemory(const void* data, size_t size, cv::OutputArray matches,
                                       Stream& stream = Stream::Null()) const = 0;

  virtual const std::vector<Signature>& getSignatures() const = 0;
  /// The most bytes that a match can cover, and two more if a signature is FullWord.
  virtual size_t getLongestMatch() const = 0;

  /// The most bytes of host data that are scanned at a time: from 1 to 2^28; 128 MiB by default.
  /// For files and feeds it is at most 32 MiB. It is not saved.
  virtual void setChunkSize(size_t bytes) = 0;
  virtual size_t getChunkSize() const = 0;

  /// Searches report the bytes done after each chunk, with the number of matches as the value.
  /// While a pipe is idle they report several times a second.
  virtual void setProgressCallback(ProgressCallback callback) = 0;
};

struct EvidenceOptions {
  bool raw = false;         ///< searches each file's own bytes, even if it is part of an image
  bool skipErrors = false;  ///< goes on after a sector that cannot be read
  size_t context = 0;       ///< bytes to give on both sides of each match; at most 2^20
  /// Starting CUDA takes longer than most searches. With this, the default back end takes over only
  /// once the CPU has been busy for about as long.
  bool startsOnCpu = false;
  int outputDescriptor =
      -1;  ///< of a file that must not be searched, since the caller writes to it
};

/// A stretch of a file or a disk.
struct EvidenceBytes {
  std::string_view bytes;
  uint64_t offset = 0;  ///< of the first byte
};

/// What searchEvidence() calls, in order and on the caller's thread. Each may be empty. For an
/// image, `path` is its first file.
struct EvidenceSink {
  /// `around` holds the matches and their context, until the call returns. Returning false ends the
  /// search.
  std::function<bool(const std::string& path, const std::vector<SignatureMatch>& matches,
                     const EvidenceBytes& around)>
      matches;
  std::function<void(const std::string& path)> finished;
  /// A sentence that the user should see. A failure means that evidence was left unsearched;
  /// without this function it is an exception.
  std::function<void(const std::string& message, bool isFailure)> note;
  /// Gets the bytes done of the present input, also several times a second while a pipe is idle.
  ProgressCallback progress;
};

/// Searches files, devices, pipes, the disks in E01 and split images, and all files below folders,
/// on the default back end. In a folder it follows no link and opens no device. Matches from a slow
/// pipe arrive as they are found. E01 needs libewf, which is loaded on first use.
ANNEX_API void searchEvidence(const SignatureSearcher& searcher,
                              const std::vector<std::string>& paths, const EvidenceSink& sink,
                              const EvidenceOptions& options = {});

/// A warning if the file is an archive, or a disk image of a kind that is searched only as bytes.
/// Otherwise it is empty. searchEvidence() gives this as a note.
ANNEX_API std::string packingWarningFor(const std::string& path);

}  // namespace annex
