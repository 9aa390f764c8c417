#include "fuzz/program/dispatch.h"

#include <ATen/ScalarOps.h>
#include <ATen/TensorIndexing.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include <algorithm>

#include "case_format/statement_parser.h"
#include "compiler/check.h"
#include "fuzz/program/undefined.h"

namespace fissure::fuzz {
namespace {

using corpus::Operand;
using corpus::Statement;
using Kind = Operand::Kind;
using Form = Statement::Form;
using Named = std::map<std::string, Object>;

struct Arguments {
  std::vector<Object> positional;
  Named keywords;
};

// What torch writes in Python over its operators: a signature, and what it stands for.
constexpr std::pair<std::string_view, std::string_view> kPythonFunctions[] = {
    {"x.double()", "x.to(torch.float64)"},
    {"x.float()", "x.to(torch.float32)"},
    {"x.half()", "x.to(torch.float16)"},
    {"x.bfloat16()", "x.to(torch.bfloat16)"},
    {"x.long()", "x.to(torch.int64)"},
    {"x.int()", "x.to(torch.int32)"},
    {"x.short()", "x.to(torch.int16)"},
    {"x.char()", "x.to(torch.int8)"},
    {"x.byte()", "x.to(torch.uint8)"},
    {"x.bool()", "x.to(torch.bool)"},
    {"x.T", "torch.numpy_T(x)"},
    {"x.H", "torch.matrix_H(x)"},
    {"x.data", "x.detach()"},
    {"F.logsigmoid(x)", "torch.log_sigmoid(x)"},
    {"F.softsign(x)", "x / (x.abs() + 1)"},
    {"F.tanhshrink(x)", "x - x.tanh()"},
    {"F.softmin(x, dim)", "(-x).softmax(dim)"},
    {"F.normalize(x, p=2.0, dim=1, eps=1e-12)",
     "x / torch.linalg.vector_norm(x, p, dim, True).clamp_min(eps)"},
    {"F.dropout(x, p=0.5, training=True)", "torch.dropout(x, p, training)"},
    {"F.embedding(x, weight, padding_idx=-1)", "torch.embedding(weight, x, padding_idx)"},
    {"F.unfold(x, kernel_size, dilation=1, padding=0, stride=1)",
     "torch.im2col(x, kernel_size, dilation, padding, stride)"},
    {"F.adaptive_max_pool1d(x, output_size)",
     "y, _ = torch.adaptive_max_pool1d(x, output_size); y.contiguous()"},
    {"F.adaptive_max_pool2d(x, output_size)",
     "y, _ = torch.adaptive_max_pool2d(x, output_size); y.alias()"},
    {"F.batch_norm(x, running_mean, running_var, weight=None, bias=None, training=False, "
     "momentum=0.1, eps=1e-5)",
     "torch.batch_norm(x, weight, bias, running_mean, running_var, training, momentum, eps, "
     "False)"},
    {"F.instance_norm(x, running_mean=None, running_var=None, weight=None, bias=None, "
     "use_input_stats=True, momentum=0.1, eps=1e-5)",
     "torch.instance_norm(x, weight, bias, running_mean, running_var, use_input_stats, momentum, "
     "eps, False)"},
    {"F.cross_entropy(x, target, weight=None, ignore_index=-100, reduction='mean', "
     "label_smoothing=0.0)",
     "torch.cross_entropy_loss(x, target, weight, reduction, ignore_index, label_smoothing)"},
    {"F.nll_loss(x, target, weight=None, ignore_index=-100, reduction='mean')",
     "torch.nll_loss_nd(x, target, weight, reduction, ignore_index)"},
};

struct PythonFunction {
  Statement signature;
  std::vector<Statement> body;
};

const PythonFunction* python_function(const std::string& name) {
  static const auto kFunctions = [] {
    std::map<std::string, PythonFunction> functions;
    for (const auto& [signature, body] : kPythonFunctions) {
      std::vector<Statement> head;
      corpus::StatementParser(/*takes_roles=*/true).parse(signature, head);
      PythonFunction& function = functions[head[0].name] = {head[0]};
      corpus::StatementParser(/*takes_roles=*/true).parse(body, function.body);
    }
    return functions;
  }();
  const auto found = kFunctions.find(name);
  return found == kFunctions.end() ? nullptr : &found->second;
}

const std::vector<c10::OperatorHandle>& overloads_of(const std::string& name) {
  static const auto kOperators = [] {
    std::map<std::string, std::vector<c10::OperatorHandle>> operators = {{"", {}}};
    std::vector<c10::OperatorName> names = c10::Dispatcher::singleton().getAllOpNames();
    std::ranges::sort(names, {}, &c10::OperatorName::overload_name);
    for (const c10::OperatorName& one : names) {
      const auto handle = c10::Dispatcher::singleton().findSchema(one);
      if (handle && one.name.starts_with("aten::"))
        operators[one.name.substr(6)].push_back(*handle);
    }
    return operators;
  }();
  return kOperators.at(kOperators.contains(name) ? name : "");
}

bool is_integer(const Object& object) {
  return object.kind == Kind::Number && object.number.isIntegral(/*includeBool=*/false);
}

bool is_sequence(const Object& object) {
  return object.kind == Kind::List || object.kind == Kind::Tuple;
}

std::optional<c10::ScalarType> dtype_in(const Object& object) {
  if (object.kind != Kind::Constant) return std::nullopt;
  const auto dtype = corpus::dtype_with_torch_name(object.text.substr(object.text.find('.') + 1));
  return dtype ? std::optional(to_torch(*dtype)) : std::nullopt;
}

using Converted = std::optional<c10::IValue>;

Converted constant_as(const Object& object, c10::TypeKind kind) {
  static const std::map<std::string, c10::MemoryFormat> kFormats = {
      {"torch.contiguous_format", c10::MemoryFormat::Contiguous},
      {"torch.preserve_format", c10::MemoryFormat::Preserve},
      {"torch.channels_last", c10::MemoryFormat::ChannelsLast},
      {"torch.channels_last_3d", c10::MemoryFormat::ChannelsLast3d}};
  if (kind == c10::TypeKind::ScalarTypeType && dtype_in(object)) return *dtype_in(object);
  if (kind == c10::TypeKind::MemoryFormatType && kFormats.contains(object.text))
    return kFormats.at(object.text);
  if (kind == c10::TypeKind::DeviceObjType && (object.text == "device" || object.text == "cpu"))
    return c10::Device(c10::kCPU);
  if (kind == c10::TypeKind::LayoutType && object.text == "torch.strided") return c10::kStrided;
  return std::nullopt;
}

// With `loosely`, a number may stand for a tensor, as in `2 - x`.
Converted convert(const Object& object, const c10::TypePtr& type, const c10::Argument& parameter,
                  bool loosely) {
  using c10::TypeKind;
  const TypeKind kind = type->kind();
  const bool is_number = object.kind == Kind::Number;
  if (kind == TypeKind::OptionalType) {
    if (object.kind == Kind::None) return c10::IValue();
    return convert(object, type->containedType(0), parameter, loosely);
  }
  if (kind == TypeKind::ListType) {
    const c10::TypePtr item = type->containedType(0);
    c10::impl::GenericList list(item->kind() == TypeKind::SymIntType ? c10::IntType::get() : item);
    const bool repeats = is_integer(object) && parameter.N();
    if (!repeats && !is_sequence(object)) return std::nullopt;
    for (const Object& one : repeats ? std::vector(*parameter.N(), object) : object.items) {
      const Converted converted = convert(one, item, parameter, /*loosely=*/false);
      if (!converted) return std::nullopt;
      list.push_back(*converted);
    }
    return list;
  }
  if (kind == TypeKind::TensorType) {
    if (is_number && loosely) return at::native::wrapped_scalar_tensor(object.number);
    return object.is_tensor() ? Converted(object.tensor) : std::nullopt;
  }
  if (kind == TypeKind::IntType && parameter.name() == "reduction" && object.kind == Kind::Word)
    return object.text == "none" ? 0 : object.text == "mean" ? 1 : 2;
  if (kind == TypeKind::IntType || kind == TypeKind::SymIntType)
    return is_integer(object) ? Converted(object.number.toLong()) : std::nullopt;
  if (kind == TypeKind::FloatType)
    return is_number && !object.number.isComplex() ? Converted(object.number.toDouble())
                                                   : std::nullopt;
  if (kind == TypeKind::BoolType)
    return is_number && object.number.isBoolean() ? Converted(object.number.toBool())
                                                  : std::nullopt;
  if (kind == TypeKind::NumberType) return is_number ? Converted(object.number) : std::nullopt;
  if (kind == TypeKind::StringType)
    return object.kind == Kind::Word ? Converted(object.text) : std::nullopt;
  return constant_as(object, kind);
}

std::optional<torch::jit::Stack> bind(const c10::FunctionSchema& schema, Arguments given,
                                      bool loosely) {
  const std::vector<c10::Argument>& parameters = schema.arguments();
  const auto by_position =
      static_cast<std::size_t>(std::ranges::count(parameters, false, &c10::Argument::kwarg_only));
  // `x.view(2, 3)` and `torch.zeros(2, 3)`.
  std::vector<Object>& positional = given.positional;
  if (loosely && by_position > 0 && by_position <= std::min<std::size_t>(positional.size(), 2) &&
      parameters[by_position - 1].type()->kind() == c10::TypeKind::ListType &&
      is_integer(positional[by_position - 1])) {
    Object list{.kind = Kind::List,
                .items = {positional.begin() + by_position - 1, positional.end()}};
    positional.resize(by_position);
    positional.back() = std::move(list);
  }
  if (positional.size() > by_position) return std::nullopt;
  torch::jit::Stack stack;
  for (const c10::Argument& parameter : parameters) {
    Converted value = parameter.default_value();
    if (stack.size() < positional.size()) {
      value = convert(positional[stack.size()], parameter.real_type(), parameter, loosely);
    } else if (auto keyword = given.keywords.extract(
                   parameter.name() == "self" ? "input" : parameter.name())) {
      value = convert(keyword.mapped(), parameter.real_type(), parameter, loosely);
    }
    if (!value) return std::nullopt;
    stack.push_back(*std::move(value));
  }
  return given.keywords.empty() ? std::optional(stack) : std::nullopt;
}

Object object_of(const c10::IValue& value) {
  if (value.isTensor()) return value.toTensor().defined() ? Object::of(value.toTensor()) : Object();
  if (value.isScalar()) return Object::of(value.toScalar());
  Object tuple{.kind = Kind::Tuple};
  for (const c10::IValue& item : value.toListRef()) tuple.items.push_back(object_of(item));
  return tuple;
}

Object call_operator(const std::string& name, const Arguments& given, Checks checks) {
  for (const bool loosely : {false, true}) {
    for (const c10::OperatorHandle& handle : overloads_of(name)) {
      std::optional<torch::jit::Stack> stack = bind(handle.schema(), given, loosely);
      if (!stack) continue;
      const OperatorCall call{name,
                              handle.schema(),
                              *stack,
                              handle.hasTag(at::Tag::pointwise),
                              handle.hasTag(at::Tag::inplace_view),
                              checks.reads_all_results};
      require_no_trap(call);
      if (checks.finds_undefined) require_defined(call);
      handle.callBoxed(*stack);
      if (stack->empty()) return {};
      if (checks.finds_undefined) require_defined_result(call, stack->front());
      if (stack->size() == 1) return object_of(stack->front());
      Object tuple{.kind = Kind::Tuple};
      for (const c10::IValue& result : *stack) tuple.items.push_back(object_of(result));
      return tuple;
    }
  }
  throw UnknownOp{name};
}

Object interpolate(Arguments given, Checks checks) {
  const at::Tensor& x = given.positional.at(0).tensor;
  const std::int64_t axes = x.dim() - 2;
  if (axes < 1 || given.positional.size() > 1) throw UnknownOp{"interpolate"};
  const auto per_axis = [&](const char* keyword) {
    const Object& one = given.keywords[keyword];
    return one.kind == Kind::Number ? Object{.kind = Kind::List, .items = std::vector(axes, one)}
                                    : one;
  };
  std::string mode = given.keywords["mode"].text;
  if (mode == "area") {
    return call_operator(fmt::format("adaptive_avg_pool{}d", axes),
                         {{Object::of(x), per_axis("size")}}, checks);
  }
  Arguments arguments{{Object::of(x), per_axis("size"), per_axis("scale_factor")}};
  if (mode.empty()) mode = "nearest";
  if (!mode.starts_with("nearest")) {
    arguments.positional.insert(arguments.positional.begin() + 2,
                                Object::of(given.keywords["align_corners"].number.toBool()));
  }
  return call_operator(mode == "nearest-exact" ? fmt::format("_upsample_nearest_exact{}d", axes)
                                               : fmt::format("upsample_{}{}d", mode, axes),
                       arguments, checks);
}

at::Tensor tensor_of(const Object& data) {
  if (data.kind == Kind::Number) {
    return at::scalar_tensor(data.number, data.number.isComplex()         ? at::kComplexDouble
                                          : data.number.isFloatingPoint() ? at::kDouble
                                                                          : data.number.type());
  }
  if (!is_sequence(data)) throw UnknownOp{"tensor"};
  std::vector<at::Tensor> items;
  items.reserve(data.items.size());
  for (const Object& item : data.items) items.push_back(tensor_of(item));
  return items.empty() ? at::zeros({0}, at::kDouble) : at::stack(items);
}

Object new_tensor(Arguments given) {
  const at::Tensor wide = tensor_of(given.positional.at(0));
  const c10::ScalarType usual = wide.is_complex()          ? at::kComplexFloat
                                : wide.is_floating_point() ? at::kFloat
                                                           : wide.scalar_type();
  return Object::of(wide.to(dtype_in(given.keywords["dtype"]).value_or(usual)));
}

std::vector<at::indexing::TensorIndex> indices_of(const Object& subscript) {
  const auto bound = [](const Object& end) {
    return end.kind == Kind::None ? std::nullopt : std::optional<c10::SymInt>(end.number.toLong());
  };
  std::vector<at::indexing::TensorIndex> indices;
  for (const Object& index : subscript.items) {
    if (index.is_tensor() || is_sequence(index)) {
      indices.emplace_back(index.is_tensor() ? index.tensor : tensor_of(index));
    } else if (index.kind == Kind::Slice) {
      indices.emplace_back(
          at::indexing::Slice(bound(index.items[0]), bound(index.items[1]), bound(index.items[2])));
    } else if (is_integer(index)) {
      indices.emplace_back(index.number.toLong());
    } else if (index.kind == Kind::Ellipsis) {
      indices.emplace_back(at::indexing::Ellipsis);
    } else if (index.kind == Kind::None) {
      indices.emplace_back(at::indexing::None);
    } else {
      throw UnknownOp{"getitem"};
    }
  }
  return indices;
}

Object subscript(const std::vector<Object>& operands, Checks checks) {
  if (!operands[0].is_tensor()) throw UnknownOp{"getitem"};
  const at::Tensor& x = operands[0].tensor;
  const std::vector<at::indexing::TensorIndex> indices = indices_of(operands[1]);
  if (operands.size() == 2) return Object::of(at::indexing::get_item(x, indices));
  const Object& value = operands[2];
  const at::Tensor source = value.is_tensor() ? value.tensor : tensor_of(value);
  if (checks.finds_undefined) require_defined_store(x, indices, source);
  at::indexing::set_item(x, indices, value.is_tensor() ? source : source.to(x.scalar_type()));
  return {};
}

// Python's own arithmetic is that of tensors of rank 0, in 64 bits.
Object operate(const Statement& statement, Arguments given, Checks checks) {
  const bool on_numbers = std::ranges::none_of(given.positional, &Object::is_tensor);
  for (Object& operand : given.positional) {
    if (on_numbers) operand = Object::of(tensor_of(operand));
  }
  const std::string name = op_name(statement) + (statement.form == Form::Augmented ? "_" : "");
  if (!given.positional[0].is_tensor() && (name == "add" || name == "mul"))
    std::ranges::reverse(given.positional);
  const Object result = call_operator(name, given, checks);
  return on_numbers ? Object::of(result.tensor.item()) : result;
}

class Evaluator {
 public:
  Evaluator(const Scope& scope, const Named& parameters, Checks checks)
      : scope_(scope), parameters_(parameters), checks_(checks) {}

  [[nodiscard]] Object run(const Statement& statement) const {
    Arguments given;
    for (const Operand& operand : statement.operands) given.positional.push_back(value_of(operand));
    for (const auto& [name, value] : statement.keywords) given.keywords[name] = value_of(value);
    if (statement.form == Form::Subscript || statement.form == Form::Store)
      return subscript(given.positional, checks_);
    if (statement.form == Form::Operator || statement.form == Form::Augmented)
      return operate(statement, std::move(given), checks_);
    if (statement.name == "F.interpolate") return interpolate(std::move(given), checks_);
    if (statement.name == "torch.tensor") return new_tensor(std::move(given));
    if (const PythonFunction* function = python_function(statement.name))
      return call(*function, std::move(given));
    return call_operator(operator_name(statement.name), given, checks_);
  }

 private:
  [[nodiscard]] Object value_of(const Operand& operand) const {
    if (operand.kind == Kind::Variable) return scope_.at(operand.variable);
    if (operand.kind == Kind::Role) return parameters_.at(operand.text);
    Object object{.kind = operand.kind,
                  .number = std::visit([](auto x) { return c10::Scalar(x); }, operand.number),
                  .text = operand.text};
    for (const Operand& item : operand.items) object.items.push_back(value_of(item));
    if (operand.kind == Kind::Complex) {
      return Object::of(
          c10::complex(object.items[0].number.toDouble(), object.items[1].number.toDouble()));
    }
    if (operand.kind != Kind::Size && operand.kind != Kind::Shape) return object;
    if (!object.items[0].is_tensor()) refuse("only a tensor has a size");
    const at::Tensor& x = object.items[0].tensor;
    if (operand.kind == Kind::Size) return Object::of(x.size(object.number.toLong()));
    Object sizes{.kind = Kind::Tuple};
    for (const std::int64_t size : x.sizes()) sizes.items.push_back(Object::of(size));
    return sizes;
  }

  [[nodiscard]] Object call(const PythonFunction& function, Arguments given) const {
    Named parameters;
    const auto take = [&](const std::string& name, const Operand* usual) {
      if (parameters.size() < given.positional.size()) {
        parameters.emplace(name, given.positional[parameters.size()]);
      } else if (auto keyword = given.keywords.extract(name)) {
        parameters.insert(std::move(keyword));
      } else if (usual != nullptr) {
        parameters.emplace(name, value_of(*usual));
      } else {
        throw UnknownOp{function.signature.name};
      }
    };
    for (const Operand& required : function.signature.operands) take(required.text, nullptr);
    for (const auto& [name, usual] : function.signature.keywords) take(name, &usual);
    if (!given.keywords.empty() || given.positional.size() > parameters.size())
      throw UnknownOp{function.signature.name};
    Scope locals;
    Object result;
    for (const Statement& statement : function.body) {
      result = Evaluator(locals, parameters, checks_).run(statement);
      if (!statement.results.empty())
        locals[statement.results[0]] = statement.unpacks ? result.items.at(0) : result;
    }
    return result;
  }

  const Scope& scope_;
  const Named& parameters_;
  Checks checks_;
};

}  // namespace

Object evaluate(const Statement& statement, const Scope& scope, Checks checks) {
  return Evaluator(scope, {}, checks).run(statement);
}

std::string operator_name(std::string_view spelling) {
  std::string name = corpus::op_name({.name = std::string(spelling)});
  std::ranges::replace(name, '.', '_');
  return corpus::writes_in_place({.name = std::string(spelling)}) ? name + '_' : name;
}

std::vector<const c10::FunctionSchema*> schemas_of(const std::string& operator_name) {
  std::vector<const c10::FunctionSchema*> schemas;
  for (const c10::OperatorHandle& handle : overloads_of(operator_name)) {
    if (!handle.hasTag(at::Tag::generated)) schemas.push_back(&handle.schema());
  }
  return schemas;
}

}  // namespace fissure::fuzz
