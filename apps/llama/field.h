#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace weft::llama {

/// A place in a JSON file, which may be absent. Null counts as absent. A value of the wrong kind is an Error that
/// gives the file, the field's name and the value.
class Field {
 public:
  /// The whole of a file, which must be an object.
  static Field read(const std::filesystem::path& path);
  /// The same, but a missing file stands for an empty object.
  static Field read_if_present(const std::filesystem::path& path);

  Field operator[](std::string_view key) const;
  explicit operator bool() const;
  /// This field if it is present, or else the other.
  Field otherwise(const Field& other) const { return *this ? *this : other; }

  bool is_list() const;
  bool is_text() const;
  bool is_object() const;
  /// Whether the file says null here, rather than nothing.
  bool is_null() const;
  /// Whether it is absent, or is a list or an object with nothing in it.
  bool is_empty() const;

  std::int64_t integer(std::int64_t least, std::int64_t most) const;
  double positive_number() const;
  /// A number from 0 to 1.
  double share() const;
  bool flag(bool if_absent) const;
  const std::string& text() const;
  std::vector<Field> items() const;
  std::vector<Field> items_if_present() const { return *this ? items() : std::vector<Field>(); }
  void for_each_member(const std::function<void(const std::string& key, const Field& value)>& visit) const;

  /// Refuses any value but these, which are in JSON's syntax. An absent field passes.
  void allow_only(std::initializer_list<std::string_view> values) const;
  /// Throws "FILE: NAME is VALUE, but REASON".
  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  struct Document;
  Field(std::shared_ptr<const Document> document, const nlohmann::json* value, std::string missing = "")
      : document_(std::move(document)), value_(value), missing_(std::move(missing)) {}

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;  ///< If the field is missing, the nearest value around it.
  std::string missing_;          ///< The keys that lead from that value to the field.
};

}  // namespace weft::llama
