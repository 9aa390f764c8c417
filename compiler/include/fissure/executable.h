// Compiling and running a fusion.
#pragma once

#include <fissure/context.h>
#include <fissure/error.h>
#include <fissure/fusion.h>
#include <fissure/options.h>

#include <string>

namespace fissure {

/// What the compiler makes of a fusion for one call's arguments.
struct Explanation {
  std::vector<std::string> kernels;  ///< CUDA source, in the order of launch.
  std::string text;                  ///< Segments, schedules, the reasons for both, and guards.
};

/// A lookup or a scatter has met an index out of range. Unlike other UserErrors, it comes once the
/// call has run, and has made its updates.
class IndexOutOfRange : public UserError {
 public:
  explicit IndexOutOfRange(const std::string& message, std::vector<Result> results = {})
      : UserError(message), results(std::move(results)) {}

  /// If the call itself throws this. What depends on the index is unspecified.
  std::vector<Result> results;
};

/// When a call on a GPU reports an index out of range. On the simulator it always does so itself.
enum class IndexCheck : std::uint8_t {
  /// Through `check_indices`. Later calls run, and the first that finds it says so on stderr. If
  /// the process ends with one that no check has raised, it says so and exits with status 1.
  Deferred,
  /// The call waits for its kernels, if they take indices, and throws.
  Immediate,
};

/// A fusion with its cache of plans. A plan is made on the first call that needs it and is reused
/// whenever its guards hold. Any number of threads may call one Executable at once.
class Executable {
 public:
  explicit Executable(Fusion fusion, Options options = {});
  Executable(Executable&& other) noexcept;
  Executable& operator=(Executable&& other) noexcept;
  ~Executable();

  /// Takes one argument per input and gives one result per output. On a GPU it queues the kernels
  /// on the context's stream and does not wait for them. Throws UserError, before writing anything,
  /// if the arguments don't fit the fusion. A CUDA graph that captures the call keeps its kernels.
  std::vector<Result> execute(std::span<const Argument> arguments, Context& context,
                              IndexCheck check = IndexCheck::Deferred);

  /// Plans a call without compiling or running it. It reads no tensor but those on the host, so
  /// any pointers will do that have the alignment and the distances of the real ones.
  Explanation explain(std::span<const Argument> arguments, Place place = {});

  /// Waits for the place's stream, and throws IndexOutOfRange for a deferred one, once.
  void check_indices(Place place = {});

  [[nodiscard]] const Fusion& fusion() const;

 private:
  friend struct ExecutableAccess;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fissure
