// The index simplifier against direct evaluation. Expressions are simplified under one call's
// sizes, and must then be right in that call and in any other in which the recorded guards hold.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compiler/index/algebra.h"
#include "compiler/index/program.h"
#include "fuzz/generator/choices.h"
#include "fuzz/libfuzzer/choice_mutator.h"

namespace fissure::fuzz {
namespace {

constexpr int kSymbols = 3;
constexpr int kVariables = 3;

using Symbols = std::array<std::int64_t, kSymbols>;
using Point = std::array<std::int64_t, kVariables>;

// Each expression is built twice: in the algebra, and as a function that knows no rules.
struct TwinSize {
  Size size;
  std::function<std::int64_t(const Symbols&)> direct;
  std::string text;
};

struct TwinIndex {
  Index index;
  // None where an `inside` is out of range, and any value is right.
  std::function<std::optional<std::int64_t>(const Symbols&, const Point&)> direct;
  std::string text;
  int growth = 0;  // How many sizes it has been multiplied by; bounded, so that nothing overflows.
};

std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
std::int64_t floor_mod(std::int64_t a, std::int64_t b) { return a - floor_div(a, b) * b; }

class Trial {
 public:
  explicit Trial(Choices& choices) : choices_(choices) {
    for (int i = 0; i < kSymbols; ++i) {
      hints_[i] = draw_number();
      sizes_.push_back({symbol(algebra_, {Probe::Kind::Size, i}, hints_[i], 1),
                        [i](const Symbols& symbols) { return symbols[i]; }, fmt::format("n{}", i)});
    }
    for (int i = 0; i < kVariables; ++i) {
      extents_.push_back(draw_size());
      indices_.push_back(
          {variable(algebra_, i, extents_[i].size),
           [i](const Symbols&, const Point& point) { return std::optional(point[i]); },
           fmt::format("i{}", i)});
    }
    for (auto steps = choices_.between(1, 10); steps > 0; --steps) indices_.push_back(draw_index());
  }

  void check() {
    for (const TwinIndex& twin : indices_) {
      for_each_atom(twin.index, [&](const Atom& atom) {
        add_slots(atom.operand), slot(atom.size), slot(atom.extent);
      });
      add_slots(twin.index);
      slot(lowest(twin.index)), slot(highest(twin.index));
    }
    const Index last = indices_.back().index;
    for (const TwinIndex& twin : indices_) {
      if (same(twin.index, last)) same_as_last_.push_back(&twin);
    }
    for (const Guard& guard : algebra_.guards) builder_.check(guard);
    for (const Size size : slotted_) slots_.push_back(builder_.slot_of(size));
    const SizeProgram program = builder_.finish();
    values_.resize(program.slots());

    symbols_ = hints_;
    for (int call = 0; call < 12; ++call) {
      const bool holds = !program.run([&](const Probe& probe) { return symbols_[probe.argument]; },
                                      values_.data());
      expect(holds || call > 0, "a guard fails in the call that recorded it");
      for (int sample = 0; holds && sample < 12; ++sample) check_a_point();
      symbols_ = hints_;
      std::int64_t& changed = symbols_[choices_.below(kSymbols)];
      changed = choices_.percent(50) ? changed * choices_.between(2, 3) : draw_number();
    }
  }

 private:
  std::int64_t draw_number() { return choices_.one_of({2, 4, 1, 3, 8, 5, 6, 7, 12, 16}); }

  TwinSize literal(std::int64_t value) {
    return {value, [value](const Symbols&) { return value; }, std::to_string(value)};
  }

  // Positive in every call.
  TwinSize draw_size() {
    const auto plain = [&] {
      return choices_.percent(50) ? choices_.one_of(sizes_) : literal(draw_number());
    };
    const int kind = choices_.weighted({10, 5, 1, 1, 1, 1, 1});
    TwinSize a = plain();
    if (kind == 0) return a;
    const TwinSize b = plain();
    const auto twin = [&](Size size, std::string_view name, auto function) {
      return TwinSize{
          size,
          [=](const Symbols& symbols) { return function(a.direct(symbols), b.direct(symbols)); },
          fmt::format("{}({}, {})", name, a.text, b.text)};
    };
    if (kind == 1) return twin(a.size * b.size, "mul", std::multiplies());
    if (kind == 2) return twin(a.size + b.size, "add", std::plus());
    if (kind == 3)
      return twin(min_of(a.size, b.size), "min", [](auto x, auto y) { return std::min(x, y); });
    if (kind == 4)
      return twin(max_of(a.size, b.size), "max", [](auto x, auto y) { return std::max(x, y); });
    if (kind == 5)
      return twin(a.size % b.size + 1, "1 + mod", [](auto x, auto y) { return x % y + 1; });
    return twin(ceil_div(a.size, b.size), "ceil_div",
                [](auto x, auto y) { return (x + y - 1) / y; });
  }

  TwinIndex pick() { return choices_.percent(50) ? choices_.one_of(indices_) : indices_.back(); }

  template <typename Function>
  static TwinIndex with_size(Index index, std::string_view name, const TwinIndex& a,
                             const TwinSize& n, Function function) {
    const auto direct = [=](const Symbols& symbols,
                            const Point& point) -> std::optional<std::int64_t> {
      const std::optional<std::int64_t> x = a.direct(symbols, point);
      if (!x) return std::nullopt;
      return function(*x, n.direct(symbols));
    };
    return {index, direct, fmt::format("{}({}, {})", name, a.text, n.text), a.growth};
  }

  static TwinIndex times(const TwinIndex& a, const TwinSize& n) {
    if (a.growth >= 3) return a;
    TwinIndex product = with_size(a.index * n.size, "mul", a, n, std::multiplies());
    ++product.growth;
    return product;
  }

  static TwinIndex sum(const TwinIndex& a, const TwinIndex& b, int sign = 1) {
    const auto direct = [=](const Symbols& symbols,
                            const Point& point) -> std::optional<std::int64_t> {
      const auto x = a.direct(symbols, point);
      const auto y = b.direct(symbols, point);
      return x && y ? std::optional(*x + sign * *y) : std::nullopt;
    };
    return {recombine(sign > 0 ? a.index + b.index : a.index - b.index), direct,
            fmt::format("({} {} {})", a.text, sign > 0 ? '+' : '-', b.text),
            std::max(a.growth, b.growth)};
  }

  static TwinIndex quotient(const TwinIndex& a, const TwinSize& n) {
    return with_size(divide(a.index, n.size).quotient, "div", a, n, floor_div);
  }
  static TwinIndex residue(const TwinIndex& a, const TwinSize& n) {
    return with_size(divide(a.index, n.size).residue, "mod", a, n, floor_mod);
  }
  static TwinIndex within(const TwinIndex& a, const TwinSize& n) {
    return with_size(inside(a.index, n.size), "inside", a, n,
                     [](std::int64_t x, std::int64_t size) {
                       return x >= 0 && x < size ? std::optional(x) : std::nullopt;
                     });
  }

  TwinIndex substituted(const TwinIndex& a) {
    const TwinIndex any = pick();
    if (a.growth + any.growth > 3) return a;
    const TwinIndex value =
        choices_.percent(30) ? within(any, extents_[0]) : residue(any, extents_[0]);
    const auto direct = [=](const Symbols& symbols, Point point) -> std::optional<std::int64_t> {
      const std::optional<std::int64_t> x = value.direct(symbols, point);
      point[0] = x.value_or(0);
      return x ? a.direct(symbols, point) : std::nullopt;
    };
    return {Substitution({value.index})(a.index), direct,
            fmt::format("({} with i0 = {})", a.text, value.text), a.growth + any.growth};
  }

  TwinIndex draw_index() {
    constexpr std::size_t kLongestText = 600;  // Which also bounds the work of evaluating it.
    const TwinIndex a = indices_.back().text.size() > kLongestText ? indices_[0] : pick();
    const TwinSize n = choices_.percent(40) ? choices_.one_of(extents_) : draw_size();
    switch (choices_.below(10)) {
      case 0:
        return quotient(a, n);
      case 1:
        return residue(a, n);
      case 2:
        return within(a, n);
      case 3:
        return sum(a, pick(), -1);
      case 4:
        return with_size(a.index + n.size, "add", a, n, std::plus());
      case 5:
        return with_size(Index(n.size - 1) - a.index, "flip", a, n,
                         [](auto x, auto size) { return size - 1 - x; });
      case 6:
        return substituted(a);
      case 7: {  // What a reshape and its inverse make.
        const TwinIndex outer = quotient(a, n);
        const TwinIndex high = times(choices_.percent(50) ? residue(outer, draw_size()) : outer, n);
        return sum(high, residue(a, n));
      }
      default: {  // What flattening two axes makes.
        const auto inner = choices_.below(kVariables);
        return sum(times(a, choices_.percent(30) ? n : extents_[inner]), indices_[inner]);
      }
    }
  }

  void slot(Size size) {
    if (std::ranges::find(slotted_, size) == slotted_.end()) slotted_.push_back(size);
  }
  void add_slots(Index index) {
    slot(index.offset);
    for (const Linear::Summand& term : index.terms()) slot(term.coefficient);
  }

  [[nodiscard]] std::int64_t value_of(Size size) const {
    return values_[slots_[std::ranges::find(slotted_, size) - slotted_.begin()]];
  }

  // As a kernel would compute it.
  [[nodiscard]] std::int64_t value_of(Index index) const {
    std::int64_t total = value_of(index.offset);
    for (const auto& [atom, coefficient] : index.terms()) {
      const std::int64_t operand = value_of(atom->operand);
      const std::int64_t size = value_of(atom->size);
      std::int64_t value = point_[atom->variable];
      if (atom->kind == Atom::Kind::Inside) {
        value = std::clamp<std::int64_t>(operand, 0, size - 1);
      } else if (atom->kind != Atom::Kind::Variable) {
        expect(operand >= 0 && size > 0, "a division has a negative operand");
        value = atom->kind == Atom::Kind::Quotient ? operand / size : operand % size;
      }
      expect(value >= 0 && value < value_of(atom->extent), "an atom leaves its extent");
      total += value_of(coefficient) * value;
    }
    return total;
  }

  void check_a_point() {
    for (int i = 0; i < kVariables; ++i) {
      const std::int64_t last = extents_[i].direct(symbols_) - 1;
      point_[i] = choices_.percent(40) ? last * choices_.below(2) : choices_.between(0, last);
    }
    for (const TwinIndex& twin : indices_) {
      current_ = &twin;
      const std::int64_t value = value_of(twin.index);
      expect(twin.direct(symbols_, point_).value_or(value) == value, "the value is wrong");
      expect(value >= value_of(lowest(twin.index)) && value <= value_of(highest(twin.index)),
             "the range is wrong");
    }
    const auto last = indices_.back().direct(symbols_, point_);
    for (const TwinIndex* twin : same_as_last_) {
      const auto value = twin->direct(symbols_, point_);
      expect(!last || !value || last == value, "two that differ are called the same");
    }
  }

  void expect(bool holds, std::string_view what) const {
    if (holds) return;
    const TwinIndex& twin = current_ != nullptr ? *current_ : indices_.back();
    fmt::print(stderr, "{}\n  {}\n  simplified with n = {} to {}\n  at n = {} and i = {}\n", what,
               twin.text, hints_, to_string(twin.index), symbols_, point_);
    for (int i = 0; i < kVariables; ++i) fmt::print(stderr, "  i{} < {}\n", i, extents_[i].text);
    for (const Guard& guard : algebra_.guards)
      fmt::print(stderr, "  guard {}\n", to_string(guard.condition));
    std::abort();
  }

  Choices& choices_;
  Algebra algebra_;
  Symbols hints_{};
  std::vector<TwinSize> sizes_;
  std::vector<TwinSize> extents_;
  std::vector<TwinIndex> indices_;
  std::vector<const TwinIndex*> same_as_last_;

  SizeProgramBuilder builder_;
  Sizes slotted_;
  std::vector<Slot> slots_;
  std::vector<std::int64_t> values_;

  Symbols symbols_{};
  Point point_{};
  const TwinIndex* current_ = nullptr;
};

}  // namespace
}  // namespace fissure::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fissure::fuzz::Choices choices = fissure::fuzz::Choices::from_bytes({data, size});
  fissure::fuzz::Trial(choices).check();
  return 0;
}
