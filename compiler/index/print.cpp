// Sizes, conditions and indices as `fissure explain` shows them.
#include <fmt/format.h>

#include "compiler/index/index.h"

namespace fissure {
namespace {

// Sizes nest as deeply as a fusion is long, and a reader wants none of that.
constexpr int kDeepest = 4;

std::string print(Size size, int depth);

std::string print(const Probe& probe) {
  static constexpr std::array kForms{"in{0}.size({1})", "in{0}.stride({1})",     "in{0}.address",
                                     "in{0}",           "overlap(in{0}, in{1})", "overlap(in{0})",
                                     "neighbours"};
  return fmt::format(fmt::runtime(kForms[static_cast<int>(probe.kind)]), probe.argument,
                     probe.detail);
}

std::string grouped(const std::string& text) {
  return text.find(' ') == std::string::npos ? text : "(" + text + ")";
}

std::string print(const Factor& factor, int depth) {
  if (factor.kind == Factor::Kind::Symbol) return print(factor.probe);
  if (depth == kDeepest) return "...";
  const std::string a = print(factor.operands[0], depth + 1);
  const std::string b = print(factor.operands[1], depth + 1);
  switch (factor.kind) {
    case Factor::Kind::Quotient:
      return fmt::format("({} / {})", grouped(a), grouped(b));
    case Factor::Kind::Residue:
      return fmt::format("({} % {})", grouped(a), grouped(b));
    case Factor::Kind::Minimum:
      return fmt::format("min({}, {})", a, b);
    case Factor::Kind::Maximum:
      return fmt::format("max({}, {})", a, b);
    case Factor::Kind::Call:
      return fmt::format("scalar{}({}, ...)", factor.id, a);
    default:
      return grouped(a);
  }
}

void add_term(std::string& sum, const std::string& term) {
  if (sum.empty()) {
    sum = term;
  } else {
    sum += term.starts_with('-') ? " - " + term.substr(1) : " + " + term;
  }
}

std::string scaled(const std::string& coefficient, const std::string& text) {
  if (coefficient == "1") return text;
  return coefficient == "-1" ? "-" + text : grouped(coefficient) + " * " + text;
}

std::string print(Size size, int depth) {
  if (size.is_literal()) return std::to_string(size.literal);
  std::string sum;
  for (const auto& [product, coefficient] : size.polynomial->terms) {
    std::string text;
    for (const Factor* factor : product->factors) {
      text += (text.empty() ? "" : " * ") + print(*factor, depth);
    }
    add_term(sum, scaled(std::to_string(coefficient), text));
  }
  if (size.literal != 0) add_term(sum, std::to_string(size.literal));
  return sum;
}

std::string print(const Atom& atom) {
  if (atom.kind == Atom::Kind::Variable) return fmt::format("i{}", atom.variable);
  const std::string operand = to_string(atom.operand);
  const std::string size = to_string(atom.size);
  if (atom.kind == Atom::Kind::Inside) return fmt::format("inside({}, {})", operand, size);
  return fmt::format("({} {} {})", grouped(operand), atom.kind == Atom::Kind::Quotient ? '/' : '%',
                     grouped(size));
}

}  // namespace

std::string to_string(Size size) { return print(size, 0); }

std::string to_string(const Condition& condition) {
  static constexpr std::array kSigns{">=", "<", "==", "!="};
  return fmt::format("{} {} {}", to_string(Size(condition.value.polynomial, 0)),
                     kSigns[static_cast<int>(condition.relation)], -condition.value.literal);
}

std::string to_string(Index index) {
  std::string sum;
  for (const auto& [atom, coefficient] : index.terms()) {
    add_term(sum, scaled(to_string(coefficient), print(*atom)));
  }
  if (sum.empty() || index.offset != 0) add_term(sum, to_string(index.offset));
  return sum;
}

}  // namespace fissure
