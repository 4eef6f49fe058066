// Products in low precision.

#include <Halide.h>

#include <cstdint>
#include <string>

#include "generators/ops/arguments.h"

namespace weft::test {
namespace {

using Halide::Expr;
using Halide::RDom;
using Halide::Var;

Expr real(const Expr& value) { return Halide::cast<float>(value); }

/// a·wᵀ, where w is decoded from `codes`, `scales` and `zeros` as `format` says. All have a row for each column of the
/// result, except in the format "across".
class Decoded : public Halide::Generator<Decoded> {
 public:
  GeneratorParam<std::string> format{"format", "nibbles"};
  GeneratorParam<std::string> epilogue{"epilogue", ""};
  Input<Buffer<void, 2>> a{"a"};
  Input<Buffer<void, 2>> codes{"codes"};
  Input<Buffer<void, 2>> scales{"scales"};
  Input<Buffer<std::uint8_t, 2>> zeros{"zeros"};
  Input<Buffer<float, 1>> table{"table"};
  Input<int> group{"group"};
  Output<Buffer<float, 2>> output{"output"};

  void generate() {
    const Var n("n"), m("m"), i("i");
    Func weights("weights"), product("product"), up("up");
    weights(i, n) = decode(i, n);
    const RDom k(0, a.width(), "k"), blocked(0, 32, 0, a.width() / 32, "blocked"), r(0, zeros.height(), "r");
    const Expr term = format.value() == "halves" ? blocked.y * 32 + blocked.x : Expr(k);
    const Expr row =
        epilogue.value() == "gathered" ? clamp(cast<int>(zeros(0, m % zeros.height())), 0, a.height() - 1) : m;
    product(n, m) += real(a(term, row)) * weights(term, n);
    up(n, m) += weights(term, zeros.height() - 1 - n) * real(a(term, m));
    if (epilogue.value() == "gated") {
      output(n, m) = tanh(product(n, m) / 512) * up(n, m);
    } else if (epilogue.value() == "centred") {
      output(n, m) = product(n, m) - maximum(product(r, m));
    } else {
      output(n, m) = product(n, m);
    }
    ops::set_shape(output, {zeros.height(), a.height()}, {64, 16});
  }

 private:
  Expr decode(const Expr& i, const Expr& n) {
    const std::string& name = format;
    const auto nibble = [&](const Expr& byte, const Expr& half) {
      return cast<int>((codes(byte, n) >> (half * 4)) & 15);
    };
    const auto scale = [&](const Expr& size) { return real(scales(i / size, n)); };
    if (name == "nibbles") return (real(nibble(i / 2, i % 2)) - 8) * scale(128);
    if (name == "halves") return real(nibble(i / 32 * 16 + i % 16, i / 16 % 2) - 8) * scale(32);
    if (name == "zero_points") return real(nibble(i / 2, 1 - i % 2) - (zeros(i / 64, n) & 15)) * scale(64);
    if (name == "offsets") return real(nibble(i / 64 * 32 + i % 32, i / 32 % 2)) * scale(32) - scale(64);
    if (name == "signed")
      return real(cast<std::int8_t>(codes(i / 2, n) << cast<std::uint8_t>(4 - i % 2 * 4)) >> 4) * scale(group);
    if (name == "table") return table(nibble(i / 2, i % 2)) * scale(64);
    if (name == "levels")
      return mux(cast<int>((codes(i / 4, n) >> (i % 4 * 2)) & 3), {-1.5F, -0.25F, 0.5F, 2.0F}) * scale(16);
    if (name == "five_bits")
      return (real(nibble(i / 2, i % 2) | cast<int>((zeros(i / 8, n) >> (i % 8)) & 1) << 4) - 16) * scale(32);
    if (name == "tens") return (real((codes(i / 10, n) >> (i % 10 * 3)) & 7) - 3.5F) * scale(40);
    if (name == "blocks")
      return (real(nibble(i / 32 * 18 + 2 + i % 16, i / 16 % 2)) - 8) * real(codes(i / 32 * 18, n) % 8);
    if (name == "across") return real((codes(n / 8, i) >> (n % 8 * 4)) & 15) * real(scales(n, i / 128));
    if (name == "by_row") return (real(codes(i, n)) - real(zeros(0, n))) * real(scales(0, n)) / 64;
    return real(cast(a.type(), real(codes(i, n)) * scale(32)));
  }
};

/// a·bᵀ for operands of one byte. The form "integers" sums in i32, and the others have scales.
class Bytes : public Halide::Generator<Bytes> {
 public:
  GeneratorParam<std::string> form{"form", "rows"};
  Input<Buffer<void, 2>> a{"a"};
  Input<Buffer<void, 2>> b{"b"};
  Input<Buffer<float, 2>> a_scale{"a_scale"};
  Input<Buffer<float, 2>> b_scale{"b_scale"};
  Output<Buffer<void, 2>> output{"output"};

  void generate() {
    const Var n("n"), m("m");
    const RDom k(0, a.width(), "k");
    const std::string& name = form;
    const Expr left = a(k, m), right = name == "transposed" ? b(n, k) : b(k, n);
    Func product("product");
    if (name == "integers" || name == "transposed") {
      product(n, m) = n - m;
      product(n, m) += cast<int>(left) * cast<int>(right);
    } else if (name == "blocks") {
      product(n, m) += real(left) * a_scale(k / 128, m) * (real(right) * b_scale(k / 128, n / 128));
    } else if (name == "columns") {
      product(n, m) += real(left) * real(right) * a_scale(k / 64, m) * b_scale(k / 32, n);
    } else {
      product(n, m) += real(left) * a_scale(0, m) * real(right) / (abs(b_scale(0, n)) + 1);
    }
    output(n, m) = name == "quantised" ? cast(a.type(), clamp(product(n, m), -100, 100)) : product(n, m);
    ops::set_shape(output, {b_scale.height(), a.height()}, {64, 64});
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Decoded, decoded)
HALIDE_REGISTER_GENERATOR(weft::test::Bytes, bytes)
