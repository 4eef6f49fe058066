#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

struct JsonOptions {
  std::size_t max_depth = 16;  ///< How deep lists and objects may nest.
  /// Whether a key that an object repeats takes its last value, as it does in Python. Otherwise it is an Error.
  bool allow_repeated_keys = false;
};

/// A place in a JSON document, which may be absent. Null counts as absent. Asking for a value of the wrong kind throws
/// an Error that gives the file, the field's name and the value. Copies share the document, which never changes.
class JsonField {
 public:
  /// The whole of a file in UTF-8 or UTF-16, which must hold an object. The words NaN, Infinity and -Infinity, which
  /// Python writes, become the strings "nan", "inf" and "-inf". Errors have the code `bad_file`.
  static JsonField read(const std::filesystem::path& path, const JsonOptions& options = {});
  /// The same for text. Errors name no file, and have the code `bad_argument`, which `Error::within` can refine.
  static JsonField parse(std::string_view text, const JsonOptions& options = {});

  /// A member of an object. Every member of an absent field is absent.
  JsonField operator[](std::string_view key) const;
  explicit operator bool() const;
  /// This field if it is present, or else the other.
  JsonField otherwise(const JsonField& other) const { return *this ? *this : other; }
  /// This field as a document of its own. Its errors are like those of `parse`, for a caller that names the place.
  JsonField as_root() const;

  bool is_flag() const;
  bool is_number() const;
  /// Whether it is written with no point or exponent, and fits in 64 signed bits.
  bool is_integer() const;
  /// Whether `integer` takes it: an integer, or a number such as 2.0 that stands for one exactly.
  bool is_whole() const;
  bool is_text() const;
  bool is_list() const;
  bool is_object() const;
  /// Whether the document says null here, rather than nothing.
  bool is_null() const;
  /// The number of items or members. It is 0 for an absent field, and 1 for any other value.
  std::size_t size() const;

  bool flag(bool if_absent) const;
  std::int64_t integer(std::int64_t least = std::numeric_limits<std::int64_t>::min(),
                       std::int64_t most = std::numeric_limits<std::int64_t>::max()) const;
  double number() const;
  const std::string& text() const;
  /// The place of this string among `names`.
  std::size_t choice(std::span<const std::string_view> names) const;
  std::vector<JsonField> items() const;
  std::vector<JsonField> items_if_present() const { return *this ? items() : std::vector<JsonField>(); }
  /// Visits the members of an object in the order of their keys.
  void for_each_member(const std::function<void(const std::string& key, const JsonField& value)>& visit) const;
  /// The value in JSON's syntax, on one line. An absent field is "null".
  std::string dump() const;

  /// Refuses any value but these, which are in JSON's syntax. An absent field passes.
  void allow_only(std::initializer_list<std::string_view> values) const;
  /// Refuses an object that has any other member, and suggests the nearest of these.
  void allow_only_keys(const std::vector<std::string>& keys) const;
  /// Refuses anything but a format's version from 1 to `newest`. A later one has the code `newer_version`.
  void check_version(int newest) const;
  /// Throws "FILE: NAME is VALUE, but REASON".
  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  struct Document;
  JsonField(std::shared_ptr<const Document> document, const void* value, std::string missing = "")
      : document_(std::move(document)), value_(value), missing_(std::move(missing)) {}

  std::shared_ptr<const Document> document_;
  const void* value_;    ///< The parser's node. If the field is missing, it is the nearest one around the field.
  std::string missing_;  ///< The keys that lead from that node to the field.
};

}  // namespace weft
