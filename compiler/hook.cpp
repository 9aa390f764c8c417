#include "compiler/hook.h"

#include <array>

namespace fissure {
namespace {

class Chain : public Hook {
 public:
  Chain(std::shared_ptr<Hook> first, std::shared_ptr<Hook> second)
      : hooks_{std::move(first), std::move(second)} {}

  void on_product(StageProduct product) override {
    for (const auto& hook : hooks_) hook->on_product(product);
  }

 private:
  std::array<std::shared_ptr<Hook>, 2> hooks_;
};

}  // namespace

std::shared_ptr<Hook> chain(std::shared_ptr<Hook> first, std::shared_ptr<Hook> second) {
  if (!first || !second) return first ? std::move(first) : std::move(second);
  return std::make_shared<Chain>(std::move(first), std::move(second));
}

}  // namespace fissure
