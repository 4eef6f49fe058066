#include "dsl/kernel/compile/error_bytes.h"

#include <nlohmann/json.hpp>

namespace weft {

using nlohmann::json;

std::string error_to_bytes(const Error& error) {
  const Span& span = error.span();
  const json place = span.source ? json{span.source->name, span.source->text, span.begin, span.end} : json();
  std::string bytes;
  json::to_cbor(json::array({error.code(), error.cause(), error.hint(), place}), bytes);
  return bytes;
}

Error error_from_bytes(const std::string& bytes) {
  const json fields = json::from_cbor(bytes);
  const json& place = fields.at(3);
  Span span;
  if (!place.is_null()) span = {std::make_shared<Source>(Source{place[0], place[1]}), place[2], place[3]};
  return Error(fields[0], fields[1], fields[2], span);
}

}  // namespace weft
