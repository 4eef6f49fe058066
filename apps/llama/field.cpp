#include "apps/llama/field.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "dsl/graph/ir/json_text.h"
#include "runtime/io/file.h"
#include "runtime/support/fail.h"

namespace weft::llama {
namespace {

using Json = nlohmann::json;

constexpr std::size_t max_file_bytes = std::size_t{1} << 30;
constexpr int max_depth = 16;
constexpr std::size_t max_shown_bytes = 200;

/// The way from `root` to `value`, as in ".model.merges[3]". Only errors need it, so fields do not carry it.
std::optional<std::string> locate(const Json& root, const Json* value, int depth = 0) {
  if (&root == value) return "";
  if (!root.is_structured() || depth == max_depth) return std::nullopt;
  for (const auto& item : root.items()) {
    if (const auto rest = locate(item.value(), value, depth + 1)) {
      return (root.is_array() ? "[" + item.key() + "]" : "." + item.key()) + *rest;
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

struct Field::Document {
  std::string path;
  Json root;
};

Field Field::read(const std::filesystem::path& path) {
  Json root = Json::parse(read_file(path, max_file_bytes), nullptr, /*allow_exceptions=*/false);
  // This reader is slower, but takes UTF-16 and Python's Infinity, and finds the line of a mistake.
  if (root.is_discarded()) root = graph::read_json(path);
  if (!root.is_object())
    fail(Error::bad_file, "{}: the file must hold a JSON object, but holds {}", path.string(), root.type_name());
  const auto document = std::make_shared<const Document>(Document{path.string(), std::move(root)});
  return {document, &document->root};
}

Field Field::read_if_present(const std::filesystem::path& path) {
  if (std::filesystem::exists(path)) return read(path);
  const auto document = std::make_shared<const Document>(Document{path.string(), Json::object()});
  return {document, &document->root};
}

Field Field::operator[](std::string_view key) const {
  if (*this) {
    if (!value_->is_object()) refuse("it must be an object");
    if (const auto found = value_->find(key); found != value_->end()) return {document_, &*found};
  }
  return {document_, value_, fmt::format("{}.{}", missing_, key)};
}

Field::operator bool() const { return missing_.empty() && !value_->is_null(); }
bool Field::is_list() const { return *this && value_->is_array(); }
bool Field::is_text() const { return *this && value_->is_string(); }
bool Field::is_object() const { return *this && value_->is_object(); }
bool Field::is_null() const { return missing_.empty() && value_->is_null(); }
bool Field::is_empty() const { return !*this || value_->empty(); }

std::int64_t Field::integer(std::int64_t least, std::int64_t most) const {
  const double value = *this && value_->is_number() ? value_->get<double>() : NAN;
  if (value != std::floor(value) || value < static_cast<double>(least) || value > static_cast<double>(most)) {
    refuse(fmt::format("it must be a whole number from {} to {}", least, most));
  }
  return static_cast<std::int64_t>(value);
}

double Field::positive_number() const {
  if (!*this || !value_->is_number() || value_->get<double>() <= 0) refuse("it must be a positive number");
  return value_->get<double>();
}

double Field::share() const {
  const double value = *this && value_->is_number() ? value_->get<double>() : -1;
  if (value < 0 || value > 1) refuse("it must be a number from 0 to 1");
  return value;
}

bool Field::flag(bool if_absent) const {
  if (!*this) return if_absent;
  if (!value_->is_boolean()) refuse("it must be true or false");
  return value_->get<bool>();
}

const std::string& Field::text() const {
  if (!is_text()) refuse("it must be a string");
  return value_->get_ref<const std::string&>();
}

std::vector<Field> Field::items() const {
  if (!is_list()) refuse("it must be a list");
  std::vector<Field> items;
  items.reserve(value_->size());
  for (const Json& item : *value_) items.push_back({document_, &item});
  return items;
}

void Field::for_each_member(const std::function<void(const std::string&, const Field&)>& visit) const {
  if (!*this || !value_->is_object()) refuse("it must be an object");
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) visit(key, {document_, &value});
}

void Field::allow_only(std::initializer_list<std::string_view> values) const {
  if (!*this || std::ranges::any_of(values, [&](auto value) { return Json::parse(value) == *value_; })) return;
  refuse(values.size() == 0 ? "that is not implemented"
                            : fmt::format("only {} is implemented", fmt::join(values, " or ")));
}

void Field::refuse(std::string_view reason) const {
  const std::string name = locate(document_->root, value_).value_or(".a deep field") + missing_;
  std::string value = missing_.empty() ? "" : "missing";
  if (missing_.empty()) show(*value_, value);
  fail(Error::bad_file, "{}: {} is {}, but {}", document_->path, name.substr(1), value, reason);
}

}  // namespace weft::llama
