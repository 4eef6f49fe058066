#include "dsl/kernel/lower/cpu/stream_stores.h"

#include <fmt/format.h>

#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using ir::Call;

constexpr const char* tag = "weft_streamed";
constexpr int narrowest_bytes = 16;

bool is_tagged(const Expr& value) {
  bool tagged = false;
  for_each_node<Call>(value, [&](const Call* call) { tagged |= call->name == tag; });
  return tagged;
}

/// The widest non-temporal store, in bytes, that evenly divides a tagged store, or 0 if the store cannot be streamed.
int piece_bytes(const ir::Store* store, int vector_bytes) {
  const Halide::Type type = store->value.type();
  const auto* ramp = store->index.as<ir::Ramp>();
  if (!ramp || !ir::is_const_one(ramp->stride) || !ir::is_const_one(store->predicate) || type.is_bool()) return 0;
  for (int bytes = vector_bytes; bytes >= narrowest_bytes; bytes /= 2) {
    if (type.bytes() * type.lanes() % bytes == 0) return is_tagged(store->value) ? bytes : 0;
  }
  return 0;
}

/// A call clobbers every vector register. So a run of stores is buffered on the stack, and one call then streams it.
class StoreBatch : public ir::IRMutator {
 public:
  StoreBatch(const ir::Store* first, int vector_bytes)
      : buffer_(first->name), vector_bytes_(vector_bytes), bytes_(piece_bytes(first, vector_bytes)) {}

  ir::Stmt gather(const ir::Stmt& run) {
    const ir::Stmt body = mutate(run);
    const Expr send = Call::make(Halide::Int(32), fmt::format("weft_stream_{}", bytes_),
                                 {pointer(addresses_), pointer(values_), count_}, Call::Extern);
    const auto on_stack = [&](const std::string& name, const Halide::Type& type, int count, const ir::Stmt& inside) {
      return ir::Allocate::make(name, type, Halide::MemoryType::Stack, {count}, ir::const_true(), inside);
    };
    return on_stack(
        addresses_, Halide::UInt(64), count_,
        on_stack(values_, type_, count_ * bytes_ / type_.bytes(), ir::Block::make(body, ir::Evaluate::make(send))));
  }

 private:
  using ir::IRMutator::visit;

  static Expr pointer(const std::string& name) { return ir::Variable::make(Halide::Handle(), name); }

  ir::Stmt visit(const ir::Store* store) override {
    if (store->name != buffer_ || piece_bytes(store, vector_bytes_) != bytes_) return store;
    const int lanes = store->value.type().lanes();
    type_ = store->value.type().element_of();
    const int piece_lanes = bytes_ / type_.bytes();
    std::vector<ir::Stmt> stores = {ir::Store::make(values_, store->value,
                                                    ir::Ramp::make(count_ * piece_lanes, 1, lanes), {},
                                                    ir::const_true(lanes), {0, count_ * piece_lanes})};
    for (int lane = 0; lane < lanes; lane += piece_lanes) {
      const Expr offset = Halide::cast<std::uint64_t>(store->index.as<ir::Ramp>()->base + lane) * type_.bytes();
      const Expr address = Halide::reinterpret<std::uint64_t>(pointer(buffer_)) + offset;
      stores.push_back(ir::Store::make(addresses_, address, count_++, {}, ir::const_true(), {}));
    }
    return ir::Block::make(stores);
  }

  const std::string buffer_;
  const std::string values_ = ir::unique_name("streamed_values");
  const std::string addresses_ = ir::unique_name("streamed_addresses");
  const int vector_bytes_;
  const int bytes_;
  Halide::Type type_;
  int count_ = 0;
};

class StoreStreamer : public ir::IRMutator {
 public:
  explicit StoreStreamer(int vector_bytes) : vector_bytes_(vector_bytes) {}

  std::set<std::string> streamed;

  using ir::IRMutator::mutate;
  ir::Stmt mutate(const ir::Stmt& stmt) override {
    std::vector<const ir::Store*> stores;
    if (!stmt.defined() || !is_straight(stmt, stores) || stores.empty()) return ir::IRMutator::mutate(stmt);
    streamed.insert(stores[0]->name.substr(0, stores[0]->name.find('.')));
    return StoreBatch(stores[0], vector_bytes_).gather(stmt);
  }

 private:
  /// Whether each store that can stream runs exactly once in the statement, and all are to one buffer.
  bool is_straight(const ir::Stmt& stmt, std::vector<const ir::Store*>& stores) const {
    if (const auto* let = stmt.as<ir::LetStmt>()) return is_straight(let->body, stores);
    if (const auto* block = stmt.as<ir::Block>())
      return is_straight(block->first, stores) && is_straight(block->rest, stores);
    const std::size_t before = stores.size();
    for_each_node<ir::Store>(stmt, [&](const ir::Store* store) {
      if (piece_bytes(store, vector_bytes_) != 0) stores.push_back(store);
    });
    return stores.size() == before || (stmt.as<ir::Store>() && stores.back()->name == stores[0]->name);
  }

  int vector_bytes_;
};

}  // namespace

void mark_streamed_values(const ScheduledGraph& scheduled) {
  for (ir::Definition definition : scheduled.streamed) {
    // An impure call stays with its store through all of Halide's passes.
    for (Expr& value : definition.values()) value = Call::make(value.type(), tag, {value}, Call::Extern);
  }
}

ir::Stmt lower_stream_stores(const ir::Stmt& stmt, const ScheduledGraph& scheduled) {
  if (scheduled.streamed.empty()) return stmt;
  StoreStreamer streamer(halide_target(scheduled.target).natural_vector_size<float>() * sizeof(float));
  const ir::Stmt result = streamer.mutate(stmt);
  for (const Origins::Origin& origin : scheduled.origins.all()) {
    if (origin.directive != "stream_stores" || streamer.streamed.contains(origin.func)) continue;
    refuse(origin.span, fmt::format("{} stores no vectors of {} adjacent bytes or more", origin.func, narrowest_bytes),
           "vectorize its innermost dimension by a multiple of natural_vector_size");
  }
  return Rewriter([](const Expr& expr) {
           const auto* call = expr.as<Call>();
           return call && call->name == tag ? call->args[0] : Expr();
         })
      .mutate(result);
}

}  // namespace weft
