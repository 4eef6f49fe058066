#include "dsl/graph/ir/json_text.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>

#include "runtime/io/file.h"
#include "runtime/support/encoding.h"
#include "runtime/support/fail.h"

namespace weft::graph {
namespace {

using Json = nlohmann::json;

constexpr std::size_t max_file_bytes = std::size_t{1} << 30;
constexpr std::size_t max_depth = 16;
constexpr std::size_t max_reason_bytes = 200;

/// Replaces Python's words by strings, or by zeros that leave every other character in its place.
std::string replace_python_words(std::string_view text, bool keep_places) {
  constexpr std::pair<std::string_view, std::string_view> words[] = {
      {"NaN", "\"nan\""}, {"Infinity", "\"inf\""}, {"-Infinity", "\"-inf\""}};
  std::string result;
  bool in_string = false;
  while (!text.empty()) {
    const bool may_start_word = !in_string && (text[0] == 'N' || text[0] == 'I' || text[0] == '-');
    const auto* word = !may_start_word ? std::end(words) : std::ranges::find_if(words, [&](const auto& candidate) {
      return text.starts_with(candidate.first);
    });
    std::size_t length = in_string && text[0] == '\\' && text.size() > 1 ? 2 : 1;
    if (word == std::end(words)) {
      in_string ^= text[0] == '"';
      result += text.substr(0, length);
    } else {
      length = word->first.size();
      result += keep_places ? " 0" + std::string(length - 2, ' ') : std::string(word->second);
    }
    text.remove_prefix(length);
  }
  return result;
}

/// Finds what the library's own parser would let pass, or would report without a line.
class Checker : public Json::json_sax_t {
 public:
  Checker(std::string path, std::string_view text) : path_(std::move(path)), text_(text) {}

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(std::int64_t /*value*/) override { return true; }
  bool number_unsigned(std::uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(Json::binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t size) override { return start_array(size); }
  bool end_object() override { return end_array(); }

  bool start_array(std::size_t /*size*/) override {
    if (keys_.size() == max_depth) fail(Error::bad_file, "{}: the file nests deeper than {} levels", path_, max_depth);
    keys_.emplace_back();
    return true;
  }

  bool end_array() override {
    keys_.pop_back();
    return true;
  }

  bool key(std::string& name) override {
    if (!keys_.back().insert(name).second) fail(Error::bad_file, "{}: an object has the field {:?} twice", path_, name);
    return true;
  }

  bool parse_error(std::size_t position, const std::string& token, const Json::exception& error) override {
    // The library's text is "[its id] parse error at its place: syntax error while ... - the reason; last read: ...".
    std::string reason = error.what();
    const std::size_t dash = reason.find(" - ");
    reason =
        dash == std::string::npos ? fmt::format("the number {:.40} is out of range", token) : reason.substr(dash + 3);
    reason.resize(std::min({reason.size(), reason.find("; last read"), max_reason_bytes}));
    refuse_at(position == 0 ? 0 : position - 1, reason);
  }

  [[noreturn]] void refuse_at(std::size_t offset, const std::string& reason) const {
    const std::string_view before = text_.substr(0, offset);
    const std::string_view line = before.substr(before.rfind('\n') + 1);
    const auto column = std::ranges::count_if(line, [](char byte) { return (byte & 0xC0) != 0x80; });
    fail(Error::bad_file, "{}:{}:{}: not valid JSON: {}", path_, std::ranges::count(before, '\n') + 1, column + 1,
         reason);
  }

 private:
  std::string path_;
  std::string_view text_;
  std::vector<std::set<std::string>> keys_;  ///< For each open list or object.
};

}  // namespace

Json read_json(const std::filesystem::path& path) {
  const std::string text = decode_text(read_file(path, max_file_bytes));
  Checker checker(path.string(), text);
  Json::sax_parse(replace_python_words(text, /*keep_places=*/true), &checker);
  // The library takes a zero byte for the end of the file.
  if (const std::size_t zero = text.find('\0'); zero != std::string::npos) checker.refuse_at(zero, "a zero byte");
  return Json::parse(replace_python_words(text, /*keep_places=*/false));
}

std::string json_string(const std::string& text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    fail(Error::bad_file, "{:?} is not valid UTF-8", text);
  }
}

std::string json_number(double value) {
  if (std::isnan(value)) return "\"nan\"";
  if (std::isinf(value)) return value > 0 ? "\"inf\"" : "\"-inf\"";
  const std::string text = fmt::to_string(value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::optional<double> non_finite(std::string_view text) {
  using Limits = std::numeric_limits<double>;
  if (text == "nan") return Limits::quiet_NaN();
  if (text == "inf" || text == "-inf") return text == "inf" ? Limits::infinity() : -Limits::infinity();
  return std::nullopt;
}

}  // namespace weft::graph
