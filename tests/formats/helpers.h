#pragma once

#include <doctest/doctest.h>
#include <weft/tensor_io.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "tests/support/programs/command.h"

namespace weft::test {

inline std::string text_of(const std::filesystem::path& path) { return read_file(path, 1 << 24); }

inline bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

/// Two tensor files agree, but for rounding.
inline void check_same(const std::filesystem::path& actual, const std::filesystem::path& expected) {
  const Tensor a = read_tensor(actual).to(DType::f64), b = read_tensor(expected).to(DType::f64);
  REQUIRE(a.shape() == b.shape());
  const auto is_near = [](double x, double y) { return std::abs(x - y) <= 1e-4 * (0.1 + std::abs(y)); };
  CHECK(std::equal(a.data<double>(), a.data<double>() + a.size(), b.data<double>(), is_near));
}

}  // namespace weft::test
