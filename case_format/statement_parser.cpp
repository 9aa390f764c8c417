#include "case_format/statement_parser.h"

#include <algorithm>
#include <array>

#include "case_format/data.h"
#include "case_format/line.h"
#include "case_format/python_tokens.h"
#include "compiler/check.h"

namespace fissure::corpus {
namespace {

using Kind = Operand::Kind;
using Form = Statement::Form;
using Words = std::vector<std::string_view>;

constexpr int kDeepest = 64;

bool among(std::string_view word, const Words& words) {
  return std::ranges::find(words, word) != words.end();
}

// Loosest first. `**` binds tighter than a sign, and is read apart.
const std::array<Words, 7> kPrecedence = {Words{"==", "!=", "<", "<=", ">", ">="},
                                          {"|"},
                                          {"^"},
                                          {"&"},
                                          {"<<", ">>"},
                                          {"+", "-"},
                                          {"*", "/", "//", "%", "@"}};
const Words kAugmented = {
    "+=", "-=", "*=", "/=", "//=", "%=", "**=", "&=", "|=", "^=", "<<=", ">>="};
const Words kViewAttributes = {"T", "mT", "H", "mH", "real", "imag", "data"};
const Words kReserved = {"torch", "F",     "device",  "None", "True",
                         "False", "float", "complex", "with"};

void check_callee(std::string_view name) {
  if (name.starts_with("__") || among(name, {"save", "load", "from_file"}))
    refuse("a program can't call {}, which is no operator on tensors", excerpt(name));
}

std::string checked_function(std::string name) {
  constexpr std::string_view kFunctional = "torch.nn.functional.";
  if (name.starts_with(kFunctional)) name = "F." + name.substr(kFunctional.size());
  const auto dots = std::ranges::count(name, '.');
  const std::string_view module = std::string_view(name).substr(0, name.rfind('.'));
  const bool is_operator = name.starts_with("torch.ops.") && (dots == 3 || dots == 4);
  if (!is_operator &&
      !among(module, {"torch", "F", "T", "torch.special", "torch.linalg", "torch.fft"})) {
    refuse("a program can't call {}: only torch, F, and torch's special, linalg, fft and ops",
           excerpt(name));
  }
  for (std::size_t at = name.find('.'); at != std::string::npos; at = name.find('.', at + 1))
    check_callee(std::string_view(name).substr(at + 1, name.find('.', at + 1) - at - 1));
  return name;
}

Operand word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_ ,->.").find(c) != std::string_view::npos;
  };
  if (!std::ranges::all_of(text, is_plain))
    refuse("the string {} is no option of an operator", excerpt(text));
  return {.kind = Kind::Word, .text = std::string(text)};
}

}  // namespace

class StatementParser::Reader {
 public:
  Reader(StatementParser& scope, std::string_view line, std::vector<Statement>& statements)
      : scope_(scope), tokens_(line), statements_(statements) {}

  void read_line() {
    if (tokens_.accept("with")) read_context();
    do {
      read_statement();
    } while (tokens_.accept(";"));
    if (!tokens_.at_end()) tokens_.unexpected("the end of the line");
  }

 private:
  void read_context() {
    do {
      if (tokens_.accept("no_grad")) {
        context_.no_grad = true;
      } else if (tokens_.accept("autocast")) {
        tokens_.expect("(");
        context_.autocast = Line(tokens_.name()).dtype();
        tokens_.expect(")");
      } else {
        tokens_.unexpected("no_grad or autocast(DTYPE)");
      }
    } while (tokens_.accept(","));
    tokens_.expect(":");
  }

  void read_statement() {
    if (tokens_.at_name() && among(tokens_.ahead(), {"=", ",", ":"})) return read_assignment();
    const std::size_t before = statements_.size();
    const Operand target = read_expression();
    const bool is_call = is_latest(target, before);
    const bool is_subscript = is_call && statements_.back().form == Form::Subscript;
    if (is_subscript && tokens_.accept("=")) {
      Statement store = std::move(statements_.back());
      statements_.pop_back();
      store.operands.push_back(read_expression());
      emit(Form::Store, "", std::move(store.operands));
    } else if (const std::string_view sign = tokens_.peek(); among(sign, kAugmented)) {
      std::vector<Operand> place;
      if (is_subscript) place = statements_.back().operands;
      tokens_.accept(sign);
      emit(Form::Augmented, sign.substr(0, sign.size() - 1), {target, read_expression()});
      if (is_subscript) {
        statements_.back().results.clear();
        place.push_back(target);
        emit(Form::Store, "", std::move(place));
      }
    } else if (!is_call) {
      tokens_.unexpected("a call or an assignment");
    }
    statements_.back().results.clear();
  }

  void read_assignment() {
    Words names;
    std::vector<TensorType> types;
    bool unpacks = false;
    while (!tokens_.accept("=")) {
      names.push_back(tokens_.name());
      if (tokens_.accept(":")) types.push_back(read_type());
      if (tokens_.peek() == "=") continue;
      tokens_.expect(",");
      unpacks = true;
    }
    if (!types.empty() && types.size() != names.size()) refuse("give all results a type, or none");
    const std::size_t before = statements_.size();
    if (!is_latest(read_expression(), before))
      refuse("what is assigned must be the result of an op");
    Statement& statement = statements_.back();
    statement.results.clear();
    for (const std::string_view name : names)
      statement.results.push_back(name == "_" ? kIgnored : scope_.declare(name));
    statement.unpacks = unpacks;
    statement.types = std::move(types);
  }

  TensorType read_type() {
    TensorType type{Line(tokens_.name()).dtype()};
    tokens_.expect("[");
    for (const Operand& size : read_items("]")) {
      if (size.integer() == nullptr || *size.integer() < 0) refuse("a size must be a whole number");
      type.sizes.push_back(*size.integer());
    }
    if (element_count(type.sizes) > kMaxElements)
      refuse("the type is past the limit of 2^40 elements");
    return type;
  }

  [[nodiscard]] bool is_latest(const Operand& operand, std::size_t before) const {
    return operand.kind == Kind::Variable && statements_.size() > before &&
           statements_.back().results == std::vector{operand.variable};
  }

  Operand emit(Form form, std::string_view name, std::vector<Operand> operands,
               std::vector<Keyword> keywords = {}) {
    if (statements_.size() >= kMaxOps) refuse("a program has at most {} statements", kMaxOps);
    Statement& statement = statements_.emplace_back(context_);
    statement.form = form;
    statement.name = name;
    statement.operands = std::move(operands);
    statement.keywords = std::move(keywords);
    statement.results = {scope_.next_variable_++};
    return Operand::of_variable(statement.results[0]);
  }

  Operand read_expression(std::size_t level = 0) {
    if (level == kPrecedence.size()) return read_signed();
    Operand left = read_expression(level + 1);
    for (std::string_view sign; among(sign = tokens_.peek(), kPrecedence[level]);) {
      tokens_.accept(sign);
      Operand right = read_expression(level + 1);
      left = emit(Form::Operator, sign, {std::move(left), std::move(right)});
      if (level == 0) break;  // Python would chain comparisons.
    }
    return left;
  }

  Operand read_signed() {
    if (++depth_ > kDeepest) refuse("the statement is nested more than {} deep", kDeepest);
    Operand result;
    if (const std::string_view sign = tokens_.peek(); sign == "-" || sign == "~") {
      tokens_.accept(sign);
      if (sign == "-" && tokens_.at_number() && tokens_.ahead() != "**") {
        result = Operand::of_number(tokens_.number(/*negated=*/true));
      } else {
        result = emit(Form::Operator, sign, {read_signed()});
      }
    } else {
      result = read_chain();
      if (tokens_.accept("**")) result = emit(Form::Operator, "**", {result, read_signed()});
    }
    --depth_;
    return result;
  }

  Operand read_chain() {
    Operand value = read_atom();
    while (tokens_.peek() == "." || tokens_.peek() == "[") {
      if (value.kind == Kind::Shape && tokens_.accept("[")) {
        value = size_of_axis(value.items[0], read_items("]"));
      } else if (value.kind != Kind::Variable && value.kind != Kind::Role) {
        refuse("only a tensor has methods and can be indexed");
      } else if (tokens_.accept("[")) {
        value = emit(Form::Subscript, "", {value, read_subscript()});
      } else {
        tokens_.expect(".");
        value = read_member(std::move(value));
      }
    }
    return value;
  }

  static Operand size_of_axis(Operand tensor, const std::vector<Operand>& axis) {
    if (axis.size() != 1 || axis[0].integer() == nullptr)
      refuse("a size takes the number of an axis");
    return {.kind = Kind::Size, .number = axis[0].number, .items = {std::move(tensor)}};
  }

  Operand read_member(Operand tensor) {
    const std::string_view name = tokens_.name();
    if (name == "shape") return {.kind = Kind::Shape, .items = {std::move(tensor)}};
    if (among(name, kViewAttributes)) return emit(Form::Attribute, name, {std::move(tensor)});
    tokens_.expect("(");
    if (name == "size") return size_of_axis(std::move(tensor), read_items(")"));
    check_callee(name);
    return read_call(Form::Method, name, {std::move(tensor)});
  }

  Operand read_call(Form form, std::string_view name, std::vector<Operand> operands) {
    std::vector<Keyword> keywords;
    while (!tokens_.accept(")")) {
      if (tokens_.at_name() && tokens_.ahead() == "=") {
        const std::string keyword(tokens_.name());
        if (std::ranges::count(keywords, keyword, &Keyword::name) > 0)
          refuse("{} is given twice", excerpt(keyword));
        tokens_.expect("=");
        keywords.push_back({keyword, read_expression()});
      } else if (keywords.empty()) {
        operands.push_back(read_expression());
      } else {
        tokens_.unexpected("a keyword, as one came before");
      }
      if (tokens_.peek() != ")") tokens_.expect(",");
    }
    return emit(form, name, std::move(operands), std::move(keywords));
  }

  std::vector<Operand> read_items(std::string_view close, bool* has_comma = nullptr) {
    std::vector<Operand> items;
    while (!tokens_.accept(close)) {
      items.push_back(read_expression());
      if (tokens_.peek() == close) continue;
      tokens_.expect(",");
      if (has_comma != nullptr) *has_comma = true;
    }
    return items;
  }

  // Always a tuple, unless it is left to a role.
  Operand read_subscript() {
    Operand indices{.kind = Kind::Tuple};
    const auto bound = [&] {
      return among(tokens_.peek(), {":", ",", "]"}) ? Operand() : read_expression();
    };
    do {
      Operand index = tokens_.peek() == ":" ? Operand() : read_expression();
      if (tokens_.accept(":")) {
        index = {.kind = Kind::Slice, .items = {std::move(index), bound(), {}}};
        if (tokens_.accept(":")) index.items[2] = bound();
      }
      indices.items.push_back(std::move(index));
    } while (tokens_.accept(",") && tokens_.peek() != "]");
    tokens_.expect("]");
    const bool is_whole = indices.items.size() == 1 && indices.items[0].kind == Kind::Tuple;
    return is_whole ? indices.items[0] : indices;
  }

  Operand read_atom() {
    if (tokens_.at_number()) return Operand::of_number(tokens_.number());
    if (tokens_.at_string()) return word(tokens_.string());
    if (tokens_.accept("...")) return {.kind = Kind::Ellipsis};
    if (tokens_.accept("[")) return {.kind = Kind::List, .items = read_items("]")};
    if (tokens_.accept("(")) {
      bool has_comma = false;
      std::vector<Operand> items = read_items(")", &has_comma);
      if (items.size() == 1 && !has_comma) return items[0];
      return {.kind = Kind::Tuple, .items = std::move(items)};
    }
    return read_name();
  }

  Operand read_name() {
    const std::string_view name = tokens_.name();
    if (name == "None") return {};
    if (name == "True" || name == "False") return Operand::of_number(name == "True");
    if (name == "device") return {.kind = Kind::Constant, .text = "device"};
    if (name == "float" || name == "complex") return read_special_number(name);
    if (name == "torch" || name == "F" || (name == "T" && scope_.takes_roles_)) {
      std::string path(name);
      while (tokens_.accept(".")) path += '.' + std::string(tokens_.name());
      if (tokens_.accept("(")) return read_call(Form::Function, checked_function(path), {});
      if (path.rfind('.') != name.size() || name != "torch")
        refuse("{} is no constant of torch's", excerpt(path));
      return {.kind = Kind::Constant, .text = path};
    }
    if (!scope_.takes_roles_ || scope_.variables_.contains(name))
      return Operand::of_variable(scope_.variable_named(name));
    Operand role{.kind = Kind::Role, .text = std::string(name)};
    if (tokens_.accept("(")) role.items = read_items(")");
    return role;
  }

  Operand read_special_number(std::string_view name) {
    tokens_.expect("(");
    const std::vector<Operand> items = read_items(")");
    if (name == "complex") {
      if (items.size() != 2 || items[0].kind != Kind::Number || items[1].kind != Kind::Number)
        refuse("complex() takes two numbers");
      return {.kind = Kind::Complex, .items = items};
    }
    if (items.size() != 1 || !among(items[0].text, {"inf", "-inf", "nan"}))
      refuse(R"(float() takes "inf", "-inf" or "nan")");
    return Operand::of_number(Line(items[0].text).number());
  }

  StatementParser& scope_;
  PythonTokens tokens_;
  std::vector<Statement>& statements_;
  Statement context_;
  int depth_ = 0;
};

int StatementParser::declare(std::string_view name) {
  if (among(name, kReserved)) refuse("{} can't be the name of a variable", excerpt(name));
  return variables_[std::string(name)] = next_variable_++;
}

int StatementParser::variable_named(std::string_view name) const {
  const auto found = variables_.find(name);
  if (found == variables_.end()) refuse("{} is not defined above this line", excerpt(name));
  return found->second;
}

void StatementParser::parse(std::string_view line, std::vector<Statement>& statements) {
  Reader(*this, line, statements).read_line();
}

}  // namespace fissure::corpus
