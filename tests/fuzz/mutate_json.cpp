// Most changes to bytes break JSON's syntax, and so never reach our readers. These change the values instead.

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <random>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace weft::fuzz {
namespace {

using Json = nlohmann::json;

constexpr std::size_t max_brackets = 400;  // The library copies and prints by recursion.

const Json& edge_values() {
  static const Json values = Json::parse(R"([0, 1, -1, 2, -2, 3, 4, 8, 9, 255, 65536, 16777216, 2147483647, 2147483648,
      -2147483648, 4294967296, 4611686018427387904, 9223372036854775807, -9223372036854775808, 18446744073709551615,
      0.5, -0.0, 2.0, 1e19, 1e308, -1e308, 5e-324, true, false, null, "", "n", "2*n - 7", "0*n", "nan", "inf", "\u0000",
      "\u00e9", "f16", "bf16", "f64", "i32", "bool", [], [[]], {}, [1, 1, 1, 1, 1, 1, 1, 1], [2147483647, 2147483647]])");
  return values;
}

void collect(Json& json, std::vector<Json*>& values) {
  values.push_back(&json);
  if (!json.is_structured()) return;
  for (Json& item : json) collect(item, values);
}

void mutate(Json& root, std::minstd_rand& random) {
  std::vector<Json*> values;
  collect(root, values);
  Json& value = *values[random() % values.size()];
  const Json other = *values[random() % values.size()];
  const auto place = [&](auto& container) { return std::next(container.begin(), random() % container.size()); };
  const unsigned choice = random() % 4;
  if (choice == 0) {
    value = *place(edge_values());
  } else if (choice == 1) {
    value = other;
  } else if (value.is_structured() && choice == 2 && !value.empty()) {
    value.erase(place(value));
  } else if (value.is_array()) {
    value.push_back(value.empty() ? other : Json(*place(value)));
  } else if (value.is_object() && other.is_object()) {
    value.update(other);
  } else if (value.is_string() && choice == 2) {
    auto& text = value.get_ref<std::string&>();
    const std::size_t size = text.size();
    text.resize(size + 16);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(text.data()), size, text.size()));
  } else {
    std::erase_if(values, [&](const Json* candidate) { return candidate->type() != value.type(); });
    value = value.is_number() ? *place(edge_values()) : Json(**place(values));
  }
}

}  // namespace
}  // namespace weft::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room, unsigned seed) {
  using namespace weft::fuzz;
  std::minstd_rand random(seed);
  const std::size_t brackets = std::count(data, data + size, '[') + std::count(data, data + size, '{');
  if (random() % 5 == 0 || brackets > max_brackets) return LLVMFuzzerMutate(data, size, room);
  Json root = Json::parse(data, data + size, nullptr, /*allow_exceptions=*/false);
  if (root.is_discarded()) return LLVMFuzzerMutate(data, size, room);
  mutate(root, random);
  const std::string text = root.dump(-1, ' ', false, Json::error_handler_t::replace);
  return text.size() > room ? size : std::copy(text.begin(), text.end(), data) - data;
}
