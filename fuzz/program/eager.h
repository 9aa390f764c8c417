// Runs a program in libtorch's eager mode, a statement at a time. libtorch knows each op's schema,
// result and gradient, so neither the generator nor the reducer needs a shape rule: they try a
// statement, and keep it if eager accepts it. This header is free of libtorch.
//
// What comes of it here is never the reference. That is eager in the target's own environment.
#pragma once

#include <fissure/error.h>

#include <memory>
#include <span>

#include "case_format/case.h"

namespace fissure::fuzz {

/// Eager runs it, but PyTorch does not say what it gives: a write through a view that overlaps
/// itself, a plain store to a repeated index, a cast out of range, the order of ties.
class Undefined : public UserError {
 public:
  using UserError::UserError;
};

struct TensorFacts {
  std::optional<DType> dtype;  // None for one that no input can have.
  Dims sizes;
  Dims strides;
  bool requires_grad = false;
  const void* storage = nullptr;
};

/// Of a tensor's elements, or their parts.
struct ValueRange {
  bool is_finite = true;
  double low = 0;  // These two leave out what is not finite.
  double high = 0;
};

class Eager {
 public:
  enum class Mode : std::uint8_t {
    Strict,    // For generating: a statement that libtorch lacks is an error.
    Checked,   // For reducing: such a statement is passed over, or gives ones of its types.
    Trusting,  // As that, and only what eager would trap on is Undefined.
  };

  explicit Eager(Mode mode);
  ~Eager();

  void add_input(const corpus::ProgramInput& input, const corpus::Argument& argument,
                 std::span<const corpus::Storage> storages);
  void add_inputs(const corpus::Program& program, const corpus::Call& call);

  /// Throws UserError if eager rejects it. False if it was passed over.
  bool run(const corpus::Statement& statement);

  /// Runs a statement that has no results yet, and names at most `most_named` of them, from
  /// `first_variable` on.
  void run_and_name(corpus::Statement& statement, int first_variable, int most_named);

  /// Throws UserError unless gradients flow from each of these to the inputs.
  void backward(std::span<const int> outputs);

  /// Null for a number, and for the result of a statement that was passed over.
  [[nodiscard]] std::optional<TensorFacts> facts(int variable) const;
  [[nodiscard]] ValueRange range(int variable) const;
  /// In row-major order, as Data::values takes them.
  [[nodiscard]] std::vector<Scalar> elements(int variable) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

enum class Validity : std::uint8_t {
  Rejected,
  Unknown,  // This libtorch lacks one of its ops, whose types are not given.
  Undefined,
  Defined,
};

/// Of one call, with the program's backward pass.
Validity validity_of(const corpus::Program& program, const corpus::Call& call);

/// Drops the types of the statements that this libtorch can run.
void drop_needless_types(corpus::Program& program, const corpus::Call& call);

/// Whether the op that this function or method names also has an in-place form, or one with `out=`.
bool has_in_place_form(std::string_view name);
bool has_out_form(std::string_view name);

}  // namespace fissure::fuzz
