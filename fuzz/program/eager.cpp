#include "fuzz/program/eager.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>

#include "compiler/check.h"
#include "fuzz/program/dispatch.h"
#include "fuzz/program/undefined.h"

namespace fissure::fuzz {
namespace {

using corpus::Statement;
using Kind = corpus::Operand::Kind;

class Silence : public c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

// What a statement runs under. All of it is put back, since a user's own process may be generating.
class Context {
 public:
  explicit Context(const Statement& statement) : grad_(!statement.no_grad) {
    at::autocast::set_autocast_enabled(at::kCPU, statement.autocast.has_value());
    if (statement.autocast)
      at::autocast::set_autocast_dtype(at::kCPU, to_torch(*statement.autocast));
  }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() {
    at::autocast::clear_cache();
    at::autocast::set_autocast_enabled(at::kCPU, was_autocast_);
    at::autocast::set_autocast_dtype(at::kCPU, autocast_dtype_);
  }

 private:
  Silence silence_;
  c10::WarningUtils::WarningHandlerGuard quiet_{&silence_};
  at::AutoGradMode grad_;
  bool was_autocast_ = at::autocast::is_autocast_enabled(at::kCPU);
  c10::ScalarType autocast_dtype_ = at::autocast::get_autocast_dtype(at::kCPU);
};

template <typename Work>
auto as_user_error(const Work& work) {
  try {
    return work();
  } catch (const Error&) {
    throw;
  } catch (const c10::Error& error) {
    refuse("eager rejects it: {}", error.msg());
  } catch (const std::exception& error) {
    refuse("eager rejects it: {}", error.what());
  }
}

at::Tensor real_parts(const at::Tensor& x) {
  const at::Tensor plain = x.detach().resolve_conj().resolve_neg();
  return (plain.is_complex() ? at::view_as_real(plain) : plain).flatten();
}

void collect_tensors(const Object& object, std::vector<at::Tensor>& tensors) {
  if (object.is_tensor()) tensors.push_back(object.tensor);
  for (const Object& item : object.items) collect_tensors(item, tensors);
}

}  // namespace

struct Eager::State {
  Mode mode;
  Scope scope;
  std::map<int, at::Tensor> storages;
  std::vector<at::Tensor> leaves;
  // A write to `x.expand(3, n)[0]` changes the other rows too, and functionalization can't say so.
  std::vector<at::Tensor> views_of_overlaps;
  at::Generator generator = at::detail::getDefaultCPUGenerator();
  at::Tensor callers_draws = generator.get_state();

  [[nodiscard]] bool comes_of_overlap(const at::Tensor& x) const {
    return std::ranges::any_of(views_of_overlaps, [&](auto& view) { return view.is_same(x); });
  }

  [[nodiscard]] std::vector<at::Tensor> operands_of(const Statement& statement) const {
    std::vector<at::Tensor> tensors;
    for (const int variable : corpus::variables_read(statement))
      collect_tensors(scope.at(variable), tensors);
    return tensors;
  }

  Object evaluate(const Statement& statement, bool reads_all_results) {
    const std::vector<at::Tensor> operands = operands_of(statement);
    const bool checks = mode != Mode::Trusting;
    if (checks && corpus::writes_in_place(statement) &&
        std::ranges::any_of(operands, [&](auto& x) { return comes_of_overlap(x); })) {
      throw Undefined("a write beside a view of a tensor that overlaps itself");
    }
    const bool has_out = std::ranges::count(statement.keywords, "out", &corpus::Keyword::name) > 0;
    const Dims out_sizes = has_out && !operands.empty() ? operands.back().sizes().vec() : Dims();
    const Context context(statement);
    Object result = as_user_error(
        [&] { return fuzz::evaluate(statement, scope, {checks, reads_all_results}); });
    if (checks && has_out && !operands.empty() && operands.back().sizes().vec() != out_sizes)
      throw Undefined("an out= of other sizes, which is deprecated");
    std::vector<at::Tensor> results;
    collect_tensors(result, results);
    for (const at::Tensor& y : results) {
      if (y.layout() != at::kStrided || y.dim() > kMaxRank) refuse("no case can hold this result");
      const auto taints = [&](const at::Tensor& x) {
        return !y.is_same(x) && y.is_alias_of(x) && (comes_of_overlap(x) || overlaps_itself(x));
      };
      if (std::ranges::any_of(operands, taints)) views_of_overlaps.push_back(y);
    }
    return result;
  }

  void bind(const Statement& statement, const Object& result) {
    if (statement.unpacks && result.items.size() != statement.results.size())
      refuse("{} results can't be unpacked into {}", result.items.size(), statement.results.size());
    for (std::size_t i = 0; i < statement.results.size(); ++i)
      scope[statement.results[i]] = statement.unpacks ? result.items[i] : result;
    scope.erase(corpus::kIgnored);
  }

  void make_up_results(const Statement& statement) {
    const std::vector<at::Tensor> operands = operands_of(statement);
    const auto source = std::ranges::find(operands, true, &at::Tensor::requires_grad);
    for (std::size_t i = 0; i < statement.types.size(); ++i) {
      at::Tensor ones = at::ones(statement.types[i].sizes, to_torch(statement.types[i].dtype));
      if (source != operands.end() && ones.is_floating_point() && !statement.no_grad)
        ones = ones + (at::real(*source).sum() * 0).nan_to_num().to(ones.dtype());
      scope[statement.results[i]] = Object::of(ones);
    }
  }
};

Eager::Eager(Mode mode) : state_(new State{mode}) {
  // Campaigns fork, which threads do not survive.
  at::set_num_threads(1);
  state_->generator.set_current_seed(0);
}

Eager::~Eager() { state_->generator.set_state(state_->callers_draws); }

void Eager::add_input(const corpus::ProgramInput& input, const corpus::Argument& argument,
                      std::span<const corpus::Storage> storages) {
  const auto* tensor = std::get_if<corpus::TensorArgument>(&argument);
  if (tensor == nullptr) {
    state_->scope[input.variable] =
        Object::of(std::visit([](auto x) { return c10::Scalar(x); }, std::get<Scalar>(argument)));
    return;
  }
  at::Tensor& memory = state_->storages[tensor->storage];
  at::Tensor x = as_user_error([&] {
    if (!memory.defined()) {
      const corpus::Storage& storage = storages[tensor->storage];
      memory = at::empty({storage.elements}, to_torch(storage.dtype));
      corpus::fill(storage, memory.data_ptr());
    }
    return memory.as_strided(tensor->sizes, tensor->strides, tensor->offset).detach();
  });
  if (input.requires_grad)
    state_->leaves.push_back(as_user_error([&] { return x.requires_grad_(); }));
  state_->scope[input.variable] = Object::of(x);
}

void Eager::add_inputs(const corpus::Program& program, const corpus::Call& call) {
  for (std::size_t i = 0; i < program.inputs.size(); ++i)
    add_input(program.inputs[i], call.arguments.at(i), call.storages);
}

bool Eager::run(const Statement& statement) {
  const auto is_known = [&](int variable) { return state_->scope.contains(variable); };
  if (!std::ranges::all_of(corpus::variables_read(statement), is_known)) return false;
  try {
    const auto ignored = std::ranges::count(statement.results, corpus::kIgnored);
    state_->bind(
        statement,
        state_->evaluate(statement, ignored + 1 < std::ssize(statement.results) ||
                                        (ignored > 0 && statement.results[0] == corpus::kIgnored)));
    return true;
  } catch (const UnknownOp& unknown) {
    if (state_->mode == Mode::Strict)
      refuse("libtorch has no {} for these arguments", unknown.name);
    as_user_error([&] { state_->make_up_results(statement); });
    return false;
  }
}

void Eager::run_and_name(Statement& statement, int first_variable, int most_named) {
  Object result;
  try {
    result = state_->evaluate(statement, most_named > 1);
  } catch (const UnknownOp& unknown) {
    refuse("libtorch has no {} for these arguments", unknown.name);
  }
  if (corpus::writes_in_place(statement)) return;
  statement.unpacks = result.kind == Kind::Tuple;
  const auto count = static_cast<int>(statement.unpacks ? result.items.size() : 1);
  if (count == 0) refuse("the statement gives nothing");
  for (int i = 0; i < count; ++i)
    statement.results.push_back(i < most_named ? first_variable + i : corpus::kIgnored);
  state_->bind(statement, result);
}

void Eager::backward(std::span<const int> outputs) {
  std::vector<at::Tensor> roots;
  std::vector<at::Tensor> gradients;
  for (const int output : outputs) {
    if (!facts(output)) continue;
    roots.push_back(state_->scope.at(output).tensor);
    gradients.push_back(at::ones_like(roots.back()));
  }
  if (roots.empty()) return;
  if (state_->leaves.empty()) refuse("no input requires a gradient");
  const Context context({});
  as_user_error([&] {
    torch::autograd::grad(roots, state_->leaves, gradients, /*retain_graph=*/true,
                          /*create_graph=*/false, /*allow_unused=*/true);
  });
}

std::optional<TensorFacts> Eager::facts(int variable) const {
  const auto found = state_->scope.find(variable);
  if (found == state_->scope.end() || !found->second.is_tensor()) return std::nullopt;
  const at::Tensor& x = found->second.tensor;
  TensorFacts facts{.sizes = x.sizes().vec(),
                    .strides = x.strides().vec(),
                    .requires_grad = x.requires_grad(),
                    .storage = x.storage().unsafeGetStorageImpl()};
  for (const DTypeInfo& row : kDTypeTable) {
    if (to_torch(row.dtype) == x.scalar_type()) facts.dtype = row.dtype;
  }
  return facts;
}

ValueRange Eager::range(int variable) const {
  const at::Tensor values =
      real_parts(state_->scope.at(variable).tensor).to(at::kDouble).contiguous();
  ValueRange range{.low = INFINITY, .high = -INFINITY};
  for (const double x :
       std::span(static_cast<const double*>(values.const_data_ptr()), values.numel())) {
    range.is_finite = range.is_finite && std::isfinite(x);
    if (std::isfinite(x))
      range = {range.is_finite, std::min(range.low, x), std::max(range.high, x)};
  }
  return range;
}

std::vector<Scalar> Eager::elements(int variable) const {
  const at::Tensor parts = real_parts(state_->scope.at(variable).tensor);
  const auto listed = [&]<typename T>(T /*like*/) {
    const at::Tensor values = parts.to(c10::CppTypeToScalarType<T>::value).contiguous();
    const auto* first = static_cast<const T*>(values.const_data_ptr());
    return std::vector<Scalar>(first, first + values.numel());
  };
  if (parts.scalar_type() == at::kBool) return listed(false);
  return parts.is_floating_point() ? listed(0.0) : listed(std::int64_t{0});
}

// A compiler traces the backward pass of every output that has one, whether or not it is used.
Validity validity_of(const corpus::Program& program, const corpus::Call& call) {
  for (const Eager::Mode mode : {Eager::Mode::Checked, Eager::Mode::Trusting}) {
    try {
      Eager eager(mode);
      eager.add_inputs(program, call);
      for (const Statement& statement : program.statements) {
        if (!eager.run(statement) && statement.types.empty()) return Validity::Unknown;
      }
      std::vector<int> roots;
      roots.reserve(program.outputs.size());
      for (const corpus::Gradient& gradient : program.backward) roots.push_back(gradient.output);
      eager.backward(roots);
      if (mode == Eager::Mode::Trusting) return Validity::Undefined;
      const std::size_t used = roots.size();
      std::ranges::copy_if(program.outputs, std::back_inserter(roots), [&](int output) {
        return eager.facts(output).value_or(TensorFacts()).requires_grad &&
               std::ranges::count(program.backward, output, &corpus::Gradient::output) == 0;
      });
      try {
        eager.backward(std::span(roots).subspan(used));
        return Validity::Defined;
      } catch (const UserError&) {
        return Validity::Undefined;
      }
    } catch (const Undefined&) {
      continue;
    } catch (const UserError&) {
      return Validity::Rejected;
    }
  }
  return Validity::Undefined;
}

void drop_needless_types(corpus::Program& program, const corpus::Call& call) {
  Eager eager(Eager::Mode::Trusting);
  eager.add_inputs(program, call);
  try {
    for (Statement& statement : program.statements) {
      if (eager.run(statement)) statement.types.clear();
    }
  } catch (const UserError&) {
    return;  // The torch that recorded it took it, and the rest keeps its types.
  }
}

bool has_in_place_form(std::string_view name) {
  return !schemas_of(operator_name(name) + '_').empty();
}

bool has_out_form(std::string_view name) {
  return std::ranges::any_of(
      schemas_of(operator_name(name)), [](const c10::FunctionSchema* schema) {
        return schema->argumentIndexWithName("out") && schema->returns().size() == 1;
      });
}

}  // namespace fissure::fuzz
