// Sums of four adjacent products of bytes, on the generator `byte_sums`.

#include <doctest/doctest.h>
#include <weft/compile.h>

#include "dsl/tools/explain/show.h"
#include "tests/support/kernels/checked_run.h"

namespace weft::test {
namespace {

using enum DType;

Algorithm byte_sums(DType a, DType b, int terms, int mask) {
  return Algorithm("byte_sums", {.types = {{"a", a}, {"b", b}},
                                 .params = {{"terms", std::to_string(terms)}, {"mask", std::to_string(mask)}}});
}

Schedule in_fours(const Algorithm& algorithm, const Target& target = Target()) {
  return ScheduleFile::parse(
             "sums.update().split(n, n, ni, 16).reorder(r.x, ni, r.y).atomic().vectorize(r.x).vectorize(ni);")
      .evaluate(schedule_context(algorithm, target));
}

void check_sums(DType a_type, DType b_type, int terms, int mask = -1) {
  INFO(to_string(a_type), " by ", to_string(b_type), " in ", terms, " terms");
  const std::int64_t depth = 3 * std::int64_t{terms}, columns = 37;
  const Tensor a = Tensor::random(a_type, {depth, columns, 4}, 1), b = Tensor::random(b_type, {2, depth, 4}, 2);
  // The second row and the first columns have the values whose pairs overflow 16 bits.
  for (std::int64_t k = 0; k < 4 * depth; ++k) {
    a.set({k / 4, 0, k % 4}, a_type == u8 ? 255 : -128);
    a.set({k / 4, 1, k % 4}, 127);
    b.set({1, k / 4, k % 4}, b_type == u8 ? 255 : -128);
  }
  const Tensor sums(i32, {2, columns});
  for (std::int64_t i = 0; i < sums.size(); ++i) {
    double sum = 0;
    for (std::int64_t k = 0; k < 4 * depth; ++k)
      sum += (static_cast<int>(a.get({k / 4, i / 2, k % 4})) & mask) * b.get({i % 2, k / 4, k % 4});
    sums.set({i % 2, i / 2}, sum);
  }
  const Algorithm algorithm = byte_sums(a_type, b_type, terms, mask);
  check_run(compile(algorithm, in_fours(algorithm)), {{"a", a}, {"b", b}}, {{"sums", sums}});
}

TEST_CASE("dot products of bytes are exact for each pair of signs") {
  for (const DType a : {u8, i8}) {
    for (const DType b : {u8, i8}) check_sums(a, b, a == b ? 3 : 1);
  }
  check_sums(u8, i8, 10);
  check_sums(i8, u8, 3);
  check_sums(u8, i8, 10, 15);
  check_sums(u8, i8, 2, 127);
}

TEST_CASE("nibbles are multiplied in pairs where there is no VNNI") {
  const auto multiplies_pairs = [](const char* features) {
    const Algorithm algorithm = byte_sums(u8, i8, 1, 15);
    const Target target(std::string("x86-64-linux-") + features);
    return show_code(algorithm, in_fours(algorithm, target), target, "stmt").find("reduce_saturating_add") !=
           std::string::npos;
  };
  CHECK(multiplies_pairs("avx2"));
  CHECK_FALSE(multiplies_pairs("avx512_zen4"));
}

}  // namespace
}  // namespace weft::test
