#include "dsl/kernel/window/lane_code.h"

#include <algorithm>
#include <ranges>

#include "dsl/kernel/window/request.h"

#include "dsl/kernel/algorithm/byte_floats.h"

namespace weft::window {
namespace {

const Halide::Type word = Halide::UInt(32), double_word = Halide::UInt(64);

Expr joined(const Expr& low, const Expr& high) { return cast(double_word, low) | (cast(double_word, high) << 32); }

Expr shuffle(const Expr& value, int distance) {
  const Expr moved = ir::Call::make(
      Halide::Int(32), distance > 0 ? "llvm.nvvm.shfl.sync.down.i32" : "llvm.nvvm.shfl.sync.up.i32",
      {-1, reinterpret(Halide::Int(32), value), std::abs(distance), distance > 0 ? lanes - 1 : 0}, ir::Call::Extern);
  return reinterpret(word, moved);
}

}  // namespace

Expr Code::let(const Expr& value) {
  if (value.as<ir::Variable>() || ir::is_const(value)) return value;
  lines_.push_back({ir::unique_name('w'), value});
  return ir::Variable::make(value.type(), lines_.back().name);
}

std::string Code::registers(const Halide::Type& type, int count) {
  lines_.push_back({ir::unique_name("kept"), zero_of(type), {}, count});
  return lines_.back().name;
}

ir::Stmt Code::finish() const {
  ir::Stmt rest = ir::Evaluate::make(0);
  for (const Line& line : std::views::reverse(lines_)) {
    if (line.stmt.defined()) {
      rest = ir::is_no_op(rest) ? line.stmt : ir::Block::make(line.stmt, rest);
    } else if (line.count == 0) {
      rest = ir::LetStmt::make(line.name, line.value, rest);
    } else {
      for (int i = 0; i < line.count; ++i)
        rest = ir::Block::make(ir::Store::make(line.name, line.value, i, {}, ir::const_true(), {}), rest);
      rest = ir::Allocate::make(line.name, line.value.type(), Halide::MemoryType::Register, {line.count},
                                ir::const_true(), rest);
    }
  }
  return rest;
}

Registers::Registers(Code& code, const Halide::Type& type, int count)
    : type_(type), count_(count), name_(code.registers(bits_type(type), count)) {}

Values Registers::get(Code& code) const {
  Values values;
  for (int i = 0; i < count_; ++i)
    values.push_back(
        code.let(from_bits(ir::Load::make(bits_type(type_), name_, i, {}, {}, ir::const_true(), {}), type_)));
  return values;
}

ir::Stmt Registers::set(const Values& values) const {
  std::vector<ir::Stmt> stores;
  for (int i = 0; i < count_; ++i)
    stores.push_back(ir::Store::make(name_, to_bits(values[i]), i, {}, ir::const_true(), {}));
  return ir::Block::make(stores);
}

Halide::Type bits_type(const Halide::Type& type) { return Halide::UInt(8 * type.bytes()); }

Expr to_bits(const Expr& value) {
  const Halide::Type bits = bits_type(value.type());
  return value.type().is_uint() ? cast(bits, value) : reinterpret(bits, value);
}

Expr from_bits(const Expr& bits, const Halide::Type& type) {
  return type.is_bool() ? bits != 0 : type.is_uint() ? bits : reinterpret(type, bits);
}

Values pack(Code& code, const Values& values) {
  const int bytes = values[0].type().bytes();
  Values words((values.size() * bytes + 3) / 4);
  for (int i = 0; i < std::ssize(values); ++i) {
    const Expr bits = to_bits(values[i]);
    Expr& own = words[i * bytes / 4];
    own = own.defined() ? own | (cast(word, bits) << (i * bytes % 4 * 8)) : cast(word, bits);
    if (bytes == 8) words[2 * i + 1] = cast(word, bits >> 32);
  }
  for (Expr& packed : words) packed = code.let(packed);
  return words;
}

Values unpack(Code& code, const Values& words, const Halide::Type& type, int count) {
  Values values;
  for (int at = 0; at < count * type.bytes(); at += type.bytes()) {
    const Expr& own = words[at / 4];
    const Expr bits = type.bytes() == 8 ? joined(own, words[at / 4 + 1]) : at % 4 == 0 ? own : own >> (at % 4 * 8);
    values.push_back(code.let(from_bits(cast(bits_type(type), bits), type)));
  }
  return values;
}

Expr from_lane(Code& code, const Expr& value, int distance) {
  Values words = pack(code, {value});
  for (Expr& own : words) own = code.let(shuffle(own, distance));
  return unpack(code, words, value.type(), 1)[0];
}

Values slide(Code& code, Values words, const Halide::Type& element, const Expr& columns, int chunk, int direction) {
  if (chunk == 1) return words;
  const std::size_t count = words.size();
  const int span = chunk * element.bytes() / 4;
  const bool splits_words = element.bytes() < 4;
  const Expr bytes = code.let(cast(word, columns) * element.bytes());
  if (direction < 0) std::ranges::reverse(words);
  for (int i = 0; i < (splits_words ? span : span - 1); ++i) words.push_back(code.let(shuffle(words[i], direction)));

  // Registers cannot be indexed, so whole words move by one choice for each bit of the distance.
  for (int step = span / 2; step > 0; step /= 2) {
    const Expr moves = code.let((bytes & (4 * step)) != 0);
    for (std::size_t i = 0; i + step < words.size(); ++i) words[i] = code.let(select(moves, words[i + step], words[i]));
    words.resize(words.size() - step);
  }
  const Expr bits = cast(double_word, bytes % 4 * 8);
  for (std::size_t i = 0; splits_words && i < count; ++i) {
    words[i] = code.let(cast(
        word, direction > 0 ? joined(words[i], words[i + 1]) >> bits : (joined(words[i + 1], words[i]) << bits) >> 32));
  }
  words.resize(count);
  if (direction < 0) std::ranges::reverse(words);
  return words;
}

}  // namespace weft::window
