#include "apps/llama/bpe.h"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <queue>
#include <tuple>

namespace weft::llama {
namespace {

constexpr Token merged_away = -1;

/// The letter of each byte, in UTF-8. Latin-1's visible characters stand for themselves, and the other bytes take the
/// code points from 256 on.
const std::array<std::string, 256>& alphabet() {
  static const auto letters = [] {
    std::array<std::string, 256> result;
    int spare = 256;
    for (int byte = 0; byte < 256; ++byte) {
      const bool visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      utf8::append(visible ? byte : spare++, result[byte]);
    }
    return result;
  }();
  return letters;
}

std::uint64_t pair_key(Token left, Token right) {
  return static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint32_t>(right);
}

/// Older files write "a b", and newer ones ["a", "b"].
std::pair<std::string, std::string> read_pair(const JsonField& merge) {
  if (merge.is_list()) {
    if (const std::vector<JsonField> items = merge.items(); items.size() == 2)
      return {items[0].text(), items[1].text()};
  } else if (const std::string& text = merge.text(); std::ranges::count(text, ' ') == 1) {
    return {text.substr(0, text.find(' ')), text.substr(text.find(' ') + 1)};
  }
  merge.refuse("it must be two tokens");
}

}  // namespace

Token read_token(const JsonField& id) { return static_cast<Token>(id.integer(0, std::numeric_limits<Token>::max())); }

std::string spelt_bytes(const std::string& spelling) {
  std::string bytes;
  for (auto next = spelling.begin(); next != spelling.end();) {
    const auto start = next;
    utf8::next(next, spelling.end());
    const auto* letter = std::ranges::find(alphabet(), std::string_view(start, next));
    if (letter == alphabet().end()) return spelling;
    bytes += static_cast<char>(letter - alphabet().begin());
  }
  return bytes;
}

Bpe::Bpe(const JsonField& model)
    : fuse_unknown_(model["fuse_unk"].flag(false)), ignore_merges_(model["ignore_merges"].flag(false)) {
  model["type"].allow_only({R"("BPE")"});
  model["dropout"].allow_only({"0"});
  model["byte_fallback"].allow_only({"false"});
  model["continuing_subword_prefix"].allow_only({R"("")"});
  model["end_of_word_suffix"].allow_only({R"("")"});

  model["vocab"].for_each_member([&](const std::string& spelling, const JsonField& id) {
    spellings_[ids_[spelling] = read_token(id)] = spelling;
  });
  const auto id_of = [&](const std::string& spelling, const JsonField& user) {
    const auto found = ids_.find(spelling);
    if (found == ids_.end()) user.refuse(fmt::format("the vocabulary lacks {:?}", spelling));
    return found->second;
  };
  const std::vector<JsonField> merges = model["merges"].items();
  merges_.reserve(merges.size());
  for (std::int32_t rank = 0; const JsonField& merge : merges) {
    const auto [left, right] = read_pair(merge);
    merges_[pair_key(id_of(left, merge), id_of(right, merge))] = {rank++, id_of(left + right, merge)};
  }
  for (std::size_t byte = 0; byte < byte_tokens_.size(); ++byte) {
    if (const auto found = ids_.find(alphabet()[byte]); found != ids_.end()) byte_tokens_[byte] = found->second;
  }
  if (const JsonField unknown = model["unk_token"];
      unknown && std::ranges::count(byte_tokens_, std::optional<Token>()) > 0) {
    unknown_ = id_of(unknown.text(), unknown);
  }
}

Tokens Bpe::symbols(std::string_view word) const {
  if (ignore_merges_) {
    std::string spelling;
    for (const unsigned char byte : word) spelling += alphabet()[byte];
    if (const auto found = ids_.find(spelling); found != ids_.end()) return {found->second};
  }
  Tokens symbols;
  bool after_unknown = false;
  for (const unsigned char byte : word) {
    const std::optional<Token> token = byte_tokens_[byte];
    if (token || (unknown_ && !(fuse_unknown_ && after_unknown))) symbols.push_back(token ? *token : *unknown_);
    after_unknown = !token;
  }
  return symbols;
}

const Bpe::Merge* Bpe::find_merge(Token left, Token right) const {
  const auto found = merges_.find(pair_key(left, right));
  return found == merges_.end() ? nullptr : &found->second;
}

void Bpe::encode(std::string_view word, Tokens& tokens) const {
  // One word may be a whole page of CJK or of spaces, so a linked list and a heap keep this from being quadratic.
  Tokens parts = symbols(word);
  const auto count = static_cast<int>(parts.size());
  std::vector<int> previous(count), next(count);
  for (int i = 0; i < count; ++i) previous[i] = i - 1, next[i] = i + 1;

  const auto merge_at = [&](int i) {
    return i < 0 || next[i] == count ? nullptr : find_merge(parts[i], parts[next[i]]);
  };
  using Candidate = std::pair<std::int32_t, int>;  // A rank and a place.
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto offer = [&](int i) {
    if (const Merge* merge = merge_at(i)) candidates.emplace(merge->rank, i);
  };
  for (int i = 0; i < count; ++i) offer(i);
  while (!candidates.empty()) {
    const auto [rank, i] = candidates.top();
    candidates.pop();
    const Merge* merge = merge_at(i);
    if (!merge || merge->rank != rank) continue;  // One of the pair has changed since.
    parts[i] = merge->result;
    parts[next[i]] = merged_away;
    next[i] = next[next[i]];
    if (next[i] < count) previous[next[i]] = i;
    offer(previous[i]);
    offer(i);
  }
  for (int i = 0; i < count; i = next[i]) tokens.push_back(parts[i]);
}

std::string Bpe::bytes(Token token) const {
  const auto found = spellings_.find(token);
  return found == spellings_.end() ? "" : spelt_bytes(found->second);
}

std::optional<Token> Bpe::find(const std::string& spelling) const {
  const auto found = ids_.find(spelling);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace weft::llama
