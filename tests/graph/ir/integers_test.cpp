#include <doctest/doctest.h>

#include <cstdint>
#include <limits>

#include "runtime/io/file.h"
#include "tests/graph/ir/helpers.h"

namespace weft::test {
namespace {

using enum DType;

template <class T>
Tensor integers(DType type, const std::vector<T>& values) {
  const Tensor tensor(type, {std::ssize(values)});
  std::ranges::copy(values, tensor.data<T>());
  return tensor;
}

template <class T>
std::vector<T> elements(const Value& value) {
  REQUIRE(size_of(value.type()) == sizeof(T));
  return {value.tensor().data<T>(), value.tensor().data<T>() + value.tensor().size()};
}

using Longs = std::vector<std::int64_t>;
using Words = std::vector<std::uint64_t>;
constexpr std::int64_t odd = (std::int64_t{1} << 53) + 1;

TEST_CASE("64-bit integers are exact, and wrap") {
  const Value x = integers(i64, Longs{odd, odd - 1, INT64_MAX, INT64_MIN});
  CHECK(elements<std::int64_t>(x + 2) == Longs{odd + 2, odd + 1, INT64_MIN + 1, INT64_MIN + 2});
  CHECK(elements<std::int64_t>(x * x) == Longs{2 * odd - 1, 0, 1, 0});
  CHECK(elements<std::int64_t>(relu(-x)) == Longs{0, 0, 0, 0});
  CHECK(elements<std::int64_t>(sum(x)) == Longs{2 * odd - 2});
  CHECK(elements<std::int64_t>(reduce_max(slice(x, 0, 0, 2))) == Longs{odd});
  CHECK(values_of(gt(x, slice(x, 0, 1, 2)).tensor()) == Values{1, 0, 1, 0});
  const Value y = integers(u64, Words{UINT64_MAX, 3});
  CHECK(elements<std::uint64_t>(y * y) == Words{1, 9});
  CHECK(elements<std::uint64_t>(maximum(y, y - 1)) == Words{UINT64_MAX, 3});
}

TEST_CASE("a cast wraps an integer, saturates a float and rounds once") {
  CHECK(values_of(cast(integers(i64, Longs{300, -1, odd}), u8).tensor()) == Values{44, 255, 1});
  const Value reals = make_tensor(f64, {4}, {-1.5, 255.9, 1e30, NAN});
  CHECK(values_of(cast(reals, u8).tensor()) == Values{0, 255, 255, 0});
  CHECK(elements<std::int64_t>(cast(reals, i64)) == Longs{-1, 255, INT64_MAX, 0});
  // Each is just over a tie, which a double would round to the tie.
  const Value past_ties = integers(i64, Longs{(1LL << 60) + (1LL << 36) + 1, (1LL << 60) + (1LL << 52) + 1});
  CHECK(cast(past_ties, DType::f32).tensor().get({0}) == 0x1p60 + 0x1p37);
  CHECK(cast(past_ties, bf16).tensor().get({1}) == 0x1p60 + 0x1p53);
}

TEST_CASE("integers promote to a type that holds both") {
  const auto sum_type = [](const TensorType& a, const TensorType& b) {
    return one_node("add", {a, b}).type_of("y0").type;
  };
  CHECK(sum_type({u8, {2}}, {i8, {2}}) == i16);
  CHECK(sum_type({u32, {2}}, {i16, {2}}) == i64);
  CHECK(sum_type({u16, {2}}, {u64, {2}}) == u64);
  CHECK(sum_type({i64, {2}}, {f16, {2}}) == f16);
  CHECK(sum_type({u8, {2}}, {i32, {}}) == u8);
  CHECK(sum_type({i32, {2}}, {i64, {}}) == i64);
  CHECK_ERROR(sum_type({u64, {2}}, {i8, {2}}), "no type holds both i8 and u64");
  CHECK(values_of(sum(make_tensor(i32, {3}, {0x1p30, 0x1p30, 0x1p30})).tensor()) == Values{0x3p30});
  CHECK(values_of(concat({make_tensor(i8, {1}, {-1}), make_tensor(u32, {1}, {4e9})}, 0).tensor()) == Values{-1, 4e9});
  CHECK(values_of(sum(make_tensor(u8, {2}, {200, 100})).tensor()) == Values{300});
}

TEST_CASE("a constant keeps its value, in a file too, or is refused") {
  const TempDir folder;
  const auto apply_to = [&](const std::string& op, const std::string& constant, const Tensor& x) {
    write_file(folder.path() / "g.json", R"({"inputs": ["x"], "outputs": ["y"], "nodes": [
        {"op": "constant", "outputs": ["c"], "attrs": {"value": )" +
                                             constant + R"(}},
        {"op": ")" + op + R"(", "inputs": ["x", "c"], "outputs": ["y"]}]})");
    write_graph(folder.path() / "again.json", read_graph(folder.path() / "g.json"));
    return Value(interpret(read_graph(folder.path() / "again.json"), {{"x", x}}).at("y"));
  };
  CHECK(elements<std::int64_t>(apply_to("add", "9007199254740993", make_tensor(i32, {1}, {2}))) == Longs{odd + 2});
  CHECK(elements<std::uint64_t>(apply_to("max", "18446744073709551615", make_tensor(u8, {1}, {2}))) ==
        Words{UINT64_MAX});
  const Tensor bytes = make_tensor(u8, {2}, {7, 200});
  CHECK(values_of(apply_to("lt", "300", bytes).tensor()) == Values{1, 1});
  CHECK_ERROR(apply_to("max", "300", bytes), "it computes in u8, which cannot hold the constant 300");
}

}  // namespace
}  // namespace weft::test
