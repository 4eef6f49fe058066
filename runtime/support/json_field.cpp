#include <fmt/ranges.h>
#include <weft/json.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "runtime/io/file.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/encoding.h"
#include "runtime/support/json_parser.h"

namespace weft {
namespace {

using Json = nlohmann::json;
using Limits = std::numeric_limits<std::int64_t>;

constexpr std::size_t max_file_bytes = std::size_t{1} << 30;
constexpr std::size_t max_shown_bytes = 200;

const Json& node(const void* value) { return *static_cast<const Json*>(value); }

/// Returns the path from `root` to `value`, as in ".model.merges[3]". Only errors need it, so fields do not store it.
std::optional<std::string> locate(const Json& root, const Json* value) {
  if (&root == value) return "";
  if (!root.is_structured()) return std::nullopt;
  for (const auto& item : root.items()) {
    if (const auto rest = locate(item.value(), value)) {
      // A key may hold any characters, so it is escaped as a string is, and loses the quotes.
      const std::string key = fmt::format("{:?}", item.key().substr(0, max_shown_bytes));
      return (root.is_array() ? "[" + item.key() + "]" : "." + key.substr(1, key.size() - 2)) + *rest;
    }
  }
  return std::nullopt;
}

/// Appends a value to a message, and stops once that is long.
void show(const Json& value, std::string& text) {
  if (!value.is_structured()) {
    text += value.is_string() ? fmt::format("{:?}", value.get<std::string>().substr(0, max_shown_bytes)) : value.dump();
    return;
  }
  text += value.is_array() ? '[' : '{';
  const char* separator = "";
  for (const auto& item : value.items()) {
    text += std::exchange(separator, ", ");
    if (text.size() > max_shown_bytes) {
      text += "...";
      break;
    }
    if (value.is_object()) text += fmt::format("{:?}: ", item.key().substr(0, max_shown_bytes));
    show(item.value(), text);
  }
  text += value.is_array() ? ']' : '}';
}

}  // namespace

struct JsonField::Document {
  static JsonField parse(std::string_view text, const std::string& file, const JsonOptions& options) {
    const auto root = std::make_shared<const Json>(parse_json(text, file, options));
    if (!root->is_object()) {
      std::string shown;
      show(*root, shown);
      throw json_error(file, "it must hold a JSON object, but holds " + shown);
    }
    return {std::make_shared<const Document>(Document{file, root}), root.get()};
  }

  std::string file;  ///< Empty if messages name none.
  std::shared_ptr<const Json> root;
};

JsonField JsonField::read(const std::filesystem::path& path, const JsonOptions& options) {
  return Document::parse(decode_text(read_file(path, max_file_bytes)), path.string(), options);
}

JsonField JsonField::parse(std::string_view text, const JsonOptions& options) {
  return Document::parse(text, "", options);
}

JsonField JsonField::operator[](std::string_view key) const {
  if (*this) {
    if (!is_object()) refuse("it must be an object");
    if (const auto found = node(value_).find(key); found != node(value_).end()) return {document_, &*found};
  }
  return {document_, value_, fmt::format("{}.{}", missing_, key)};
}

JsonField JsonField::as_root() const {
  return {std::make_shared<const Document>(Document{"", {document_->root, &node(value_)}}), value_, missing_};
}

JsonField::operator bool() const { return missing_.empty() && !node(value_).is_null(); }
bool JsonField::is_flag() const { return *this && node(value_).is_boolean(); }
bool JsonField::is_number() const { return *this && node(value_).is_number(); }
bool JsonField::is_text() const { return *this && node(value_).is_string(); }
bool JsonField::is_list() const { return *this && node(value_).is_array(); }
bool JsonField::is_object() const { return *this && node(value_).is_object(); }
bool JsonField::is_null() const { return missing_.empty() && node(value_).is_null(); }
std::size_t JsonField::size() const { return *this ? node(value_).size() : 0; }
std::string JsonField::dump() const { return *this ? node(value_).dump() : "null"; }

bool JsonField::is_integer() const {
  const Json& value = node(value_);
  return *this && value.is_number_integer() &&
         (!value.is_number_unsigned() || value.get<std::uint64_t>() <= Limits::max());
}

bool JsonField::is_whole() const {
  return is_integer() || (is_number() && std::abs(number()) < 0x1p53 && number() == std::trunc(number()));
}

bool JsonField::flag(bool if_absent) const {
  if (!*this) return if_absent;
  if (!is_flag()) refuse("it must be true or false");
  return node(value_).get<bool>();
}

std::int64_t JsonField::integer(std::int64_t least, std::int64_t most) const {
  if (is_whole()) {
    if (const auto value = node(value_).get<std::int64_t>(); value >= least && value <= most) return value;
  }
  refuse(fmt::format("it must be a whole number{}{}", least == Limits::min() ? "" : fmt::format(" from {}", least),
                     most == Limits::max() ? "" : fmt::format(" to {}", most)));
}

double JsonField::number() const {
  if (!is_number()) refuse("it must be a number");
  return node(value_).get<double>();
}

const std::string& JsonField::text() const {
  if (!is_text()) refuse("it must be a string");
  return node(value_).get_ref<const std::string&>();
}

std::size_t JsonField::choice(std::span<const std::string_view> names) const {
  const auto found = is_text() ? std::ranges::find(names, text()) : names.end();
  if (found == names.end()) refuse(fmt::format("it must be one of {}", fmt::join(names, ", ")));
  return found - names.begin();
}

std::vector<JsonField> JsonField::items() const {
  if (!is_list()) refuse("it must be a list");
  std::vector<JsonField> items;
  items.reserve(size());
  for (const Json& item : node(value_)) items.push_back({document_, &item});
  return items;
}

void JsonField::for_each_member(const std::function<void(const std::string&, const JsonField&)>& visit) const {
  if (!is_object()) refuse("it must be an object");
  for (const auto& [key, value] : node(value_).get_ref<const Json::object_t&>()) visit(key, {document_, &value});
}

void JsonField::allow_only(std::initializer_list<std::string_view> values) const {
  const auto is_this = [&](std::string_view value) { return parse_json(value, "", {}) == node(value_); };
  if (!*this || std::ranges::any_of(values, is_this)) return;
  refuse(values.size() == 0 ? "that is not implemented"
                            : fmt::format("only {} is implemented", fmt::join(values, " or ")));
}

void JsonField::allow_only_keys(const std::vector<std::string>& keys) const {
  for_each_member([&](const std::string& key, const JsonField& /*value*/) {
    if (std::ranges::count(keys, key) > 0) return;
    throw json_error(document_->file, fmt::format("unknown field {:?}", key.substr(0, max_shown_bytes)),
                     suggest(key, keys, "fields"));
  });
}

void JsonField::check_version(int newest) const {
  if (integer(1) <= newest) return;
  const Error error(Error::newer_version,
                    fmt::format("the file has version {}, and this Weft reads version {}", integer(), newest),
                    "use a later release of Weft");
  throw document_->file.empty() ? error : error.within(document_->file);
}

void JsonField::refuse(std::string_view reason) const {
  std::string name = *locate(*document_->root, &node(value_)) + missing_;
  if (!name.starts_with('.')) name.insert(0, ".the value");
  std::string value = missing_.empty() ? "" : "missing";
  if (missing_.empty()) show(node(value_), value);
  throw json_error(document_->file, fmt::format("{} is {}, but {}", name.substr(1), value, reason));
}

}  // namespace weft
