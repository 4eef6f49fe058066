#include "dsl/kernel/window/rows.h"

namespace weft::window {
namespace {

const Halide::Type word = Halide::UInt(32);

int words_in_chunk(const Row& row) { return row.chunk * row.buffer.type.bytes() / 4; }

/// The type that one access takes. LLVM would split a vector of two words.
Halide::Type chunk_type(const Row& row) {
  return words_in_chunk(row) == 2 ? Halide::UInt(64) : word.with_lanes(words_in_chunk(row));
}

Expr length_of(const Row& row, const Plan& plan) { return row.buffer.dimensions[row.dimension].extent * plan.channels; }

/// The index of the first element of row y.
Expr start_of(const Row& row, const Lane& lane, const Expr& y) {
  Expr start = ir::make_zero(lane.index_type);
  for (int d = 0; d < std::ssize(row.point); ++d) {
    if (!row.is_across(d)) start += row.buffer.offset(d, lane.at(row.point[d], 0, y), lane.index_type);
  }
  return ir::simplify(start);
}

/// How many columns before a lane's first one its first chunk starts. It is the same in every lane.
Expr shift_of(const Row& row, const Lane& lane, const Expr& start) {
  if (lane.alignment == Alignment::aligned) return 0;
  return Halide::cast<int>((start + (lane.plan.first_column() + row.origin)) % row.chunk);
}

/// The last chunk that is wholly inside the buffer. It is negative if none is, or if a stride is.
Expr last_chunk_of(const Row& row, const Halide::Type& index_type) {
  Expr size = ir::make_one(index_type), is_forwards = ir::const_true();
  for (const Buffer::Dimension& dimension : row.buffer.dimensions) {
    size += cast(index_type, dimension.extent - 1) * cast(index_type, dimension.stride);
    is_forwards = is_forwards && dimension.stride >= 0;
  }
  return ir::simplify(select(is_forwards, size / row.chunk, 0) - 1);
}

}  // namespace

Expr Lane::at(const Expr& expr, int offset, const Expr& y) const {
  return Rewriter([&](const Expr& e) -> Expr {
           if (const ir::Call* read = as_buffer_read(e)) {
             const Buffer buffer(*read, graph);
             return from_bits(buffer.load(bits_type(e.type()), ir::simplify(buffer.index(read->args, index_type))),
                              e.type());
           }
           const auto* name = e.as<ir::Variable>();
           if (!name) return {};
           if (name->name == axis_name(down)) return y;
           if (name->name == axis_name(across)) return (column + offset) / plan.channels;
           return name->name == outer_name(plan.channel) ? (column + offset) % plan.channels : Expr();
         })
      .mutate(expr);
}

Expr is_inside(const Row& row, const Plan& plan, const Expr& first, const Expr& last, Alignment alignment) {
  const int beyond = alignment == Alignment::shifted ? row.chunk : 0;  // The next lane's first chunk.
  Expr holds = throughout(row.condition, axis_name(across), first / plan.channels, last / plan.channels) &&
               first + row.origin >= 0 && last + row.origin + beyond < length_of(row, plan);
  for (const Buffer::Dimension& dimension : row.buffer.dimensions) holds = holds && dimension.stride >= 0;
  return ir::simplify(holds);
}

RowReader::RowReader(Code& code, const Lane& lane, const Row& row) : lane_(lane), row_(row) {
  const Request& request = lane.plan.request;
  for (int slot = 0; slot < request.ahead; ++slot)
    slots_.emplace_back(code, word, request.columns * row.buffer.type.bytes() / 4);
  // A lane at the edge loads the nearest chunks. The elements that it then reads one by one are thus in the cache.
  for (int offset = 0; offset < request.columns; offset += row.chunk) {
    const Expr column = lane.column + offset + row.origin;
    chunk_columns_.push_back(code.let(lane.is_at_edge ? clamp(column, 0, length_of(row, lane.plan) - 1) : column));
  }
  if (!lane.is_at_edge) return;
  last_chunk_ = code.let(last_chunk_of(row, lane.index_type));
  is_inside_ = code.let(is_inside(row, lane.plan, lane.column, lane.column + request.columns - 1, lane.alignment));
}

ir::Stmt RowReader::request(int slot, const Expr& y) const {
  Code code;
  const Expr start = code.let(start_of(row_, lane_, y));
  Values words;
  for (const Expr& column : chunk_columns_) {
    const Expr chunk = (start + column) / row_.chunk;
    const Expr loaded =
        code.let(row_.buffer.load(chunk_type(row_), lane_.is_at_edge ? min(chunk, last_chunk_) : chunk));
    if (loaded.type().is_scalar()) std::ranges::copy(pack(code, {loaded}), std::back_inserter(words));
    for (int i = 0; loaded.type().is_vector() && i < loaded.type().lanes(); ++i)
      words.push_back(ir::Shuffle::make_extract_element(loaded, i));
  }
  code.add(slots_[slot].set(words));
  return lane_.is_at_edge ? ir::IfThenElse::make(last_chunk_ >= 0, code.finish()) : code.finish();
}

Values RowReader::take(Code& code, int slot, const Expr& y) const {
  const Halide::Type& type = row_.buffer.type;
  const int columns = lane_.plan.request.columns;
  Values words = slots_[slot].get(code);
  if (lane_.alignment == Alignment::shifted)
    words = slide(code, words, type, shift_of(row_, lane_, start_of(row_, lane_, y)), row_.chunk, 1);
  Values values = unpack(code, words, type, columns);
  if (!lane_.is_at_edge) return values;

  const Registers mended(code, type, columns);
  code.add(mended.set(values));
  for (int i = 0; i < columns; ++i) {
    const Expr index = ir::simplify(lane_.at(row_.buffer.index(row_.point, lane_.index_type), i, y));
    values[i] = from_bits(row_.buffer.load(bits_type(type), index), type);
  }
  code.add(ir::IfThenElse::make(!is_inside_, mended.set(values)));
  return mended.get(code);
}

void store_row(Code& code, const Lane& lane, int result, const Values& values, const Expr& y, const Expr& stores) {
  const Plan& plan = lane.plan;
  const Buffer& buffer = plan.results[result];
  const int columns = plan.request.columns;
  const auto is_in_row = [&](const Expr& first, const Expr& last) {
    return first >= plan.first_column() && last < plan.first_column() + plan.column_count();
  };
  const std::optional<Row>& row = plan.stores[result];
  if (!row) {
    for (int i = 0; i < columns; ++i) {
      const Expr index = ir::simplify(lane.at(buffer.index(plan.point, lane.index_type), i, y));
      code.add(ir::IfThenElse::make(stores && is_in_row(lane.column + i, lane.column + i),
                                    buffer.store(to_bits(values[i]), index)));
    }
    return;
  }

  const Expr start = code.let(start_of(*row, lane, y)), shift = code.let(shift_of(*row, lane, start));
  Values words = pack(code, values);
  if (lane.alignment == Alignment::shifted) words = slide(code, words, buffer.type, shift, row->chunk, -1);
  const Expr first = lane.column - shift, index = start + (first + row->origin);
  Code wide, narrow;
  const std::ptrdiff_t count = words_in_chunk(*row);
  for (int chunk = 0; chunk < columns / row->chunk; ++chunk) {
    const Values own(words.begin() + chunk * count, words.begin() + (chunk + 1) * count);
    const Expr value = count == 4 ? ir::Shuffle::make_concat(own) : unpack(wide, own, chunk_type(*row), 1)[0];
    wide.add(buffer.store(value, (start + (lane.column + row->origin)) / row->chunk + chunk));
  }
  if (!lane.is_at_edge) return code.add(ir::IfThenElse::make(stores, wide.finish()));
  const Values elements = unpack(narrow, words, bits_type(buffer.type), columns);
  for (int i = 0; i < columns; ++i)
    narrow.add(ir::IfThenElse::make(is_in_row(first + i, first + i), buffer.store(elements[i], index + i)));
  code.add(ir::IfThenElse::make(
      stores && first + columns > plan.first_column() && first < plan.first_column() + plan.column_count(),
      ir::IfThenElse::make(is_in_row(first, first + columns - 1), wide.finish(), narrow.finish())));
}

}  // namespace weft::window
