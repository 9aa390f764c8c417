#include "compiler/cuda/vector.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace fissure::cuda {
namespace {

struct AccessText {
  std::string name;
  std::string parameter;
  std::string instruction;
  std::string operand;
};

// The asm is volatile so that NVVM leaves the accesses where the scheduler put them. ptxas, which
// sees ordinary instructions, is still free to move them.
AccessText access_text(std::string_view opcode, std::string_view operands, int predicate) {
  std::string name(opcode);
  name.erase(name.find(".global"), std::string_view(".global").size());
  std::ranges::replace(name, '.', '_');
  if (predicate < 0) return {name, "", fmt::format("{} {};", opcode, operands), ""};
  return {name + "_if", ", bool on",
          fmt::format("{{ .reg .pred p; setp.ne.u32 p, %{}, 0; @p {} {}; }}", predicate, opcode,
                      operands),
          R"(, "r"((int)on))"};
}

}  // namespace

Vector::Vector(DType dtype, int width)
    : dtype_(dtype),
      word_bytes_(std::max(size_of(dtype), std::min(size_of(dtype) * width, 4))),
      words_(size_of(dtype) * width / word_bytes_),
      elements_per_word_(width / words_) {}

std::string Vector::type() const {
  if (words_ > 1) return fmt::format("{}{}", word_bytes_ == 8 ? "ulonglong" : "uint", words_);
  if (word_bytes_ == 8) return "unsigned long long";
  return word_bytes_ == 4 ? "unsigned" : "unsigned short";
}

std::string Vector::word(std::string_view vector, int position) const {
  return words_ == 1 ? std::string(vector) : fmt::format("{}.{}", vector, "xyzw"[position]);
}

std::string Vector::element(std::string_view vector, int position) const {
  const std::string bits = word(vector, position / elements_per_word_);
  const int shift = position % elements_per_word_ * size_of(dtype_) * 8;
  if (dtype_ == DType::F64) return fmt::format("__longlong_as_double({})", bits);
  if (dtype_ == DType::F32) return fmt::format("__uint_as_float({})", bits);
  if (dtype_ == DType::Bool) return fmt::format("(({} & {:#x}) != 0)", bits, 0xffU << shift);
  return shift == 0 ? fmt::format("({}){}", cuda_type(dtype_), bits)
                    : fmt::format("({})({} >> {})", cuda_type(dtype_), bits, shift);
}

std::string Vector::pack_word(std::span<const std::string> elements, Helpers& helpers) const {
  if (dtype_ == DType::F64) return fmt::format("__double_as_longlong({})", elements[0]);
  if (dtype_ == DType::F32) return fmt::format("__float_as_uint({})", elements[0]);
  if (elements.size() == 1) return elements[0];
  if (size_of(dtype_) == 2) {
    // In this form, ptxas makes one instruction of the packing and of two casts before it.
    return call("pair", R"([](unsigned short low, unsigned short high) {
    unsigned both;
    asm("mov.b32 %0, {%1, %2};" : "=r"(both) : "h"(low), "h"(high));
    return both;
  })",
                fmt::format("{}", fmt::join(elements, ", ")), helpers);
  }
  std::string text = "(unsigned char)" + elements[0];
  for (std::size_t i = 1; i < elements.size(); ++i) {
    text += fmt::format(" | (unsigned)(unsigned char){} << {}", elements[i], 8 * i);
  }
  return text;
}

std::string Vector::pack(std::span<const std::string> elements, Helpers& helpers) const {
  std::vector<std::string> words(words_);
  for (int i = 0; i < words_; ++i) {
    words[i] = pack_word(elements.subspan(i * elements_per_word_, elements_per_word_), helpers);
  }
  return words_ == 1 ? words[0] : fmt::format("make_{}({})", type(), fmt::join(words, ", "));
}

std::string Vector::ptx_type() const {
  return fmt::format("{}.u{}", words_ > 1 ? fmt::format(".v{}", words_) : "", 8 * word_bytes_);
}

std::string Vector::ptx_words() const {
  return words_ == 1 ? "%0" : words_ == 2 ? "{%0, %1}" : "{%0, %1, %2, %3}";
}

std::string Vector::constraints(std::string_view modifier) const {
  const char kind = word_bytes_ == 8 ? 'l' : word_bytes_ == 4 ? 'r' : 'h';
  std::vector<std::string> all(words_);
  for (int i = 0; i < words_; ++i) {
    all[i] = fmt::format(R"("{}{}"({}))", modifier, kind, word("v", i));
  }
  return fmt::format("{}", fmt::join(all, ", "));
}

std::string Vector::global_load(const kernel::Buffer& buffer, bool coherent, bool predicated,
                                Helpers& helpers) const {
  const auto text_with = [&](std::string_view hint, std::string_view policy) {
    return access_text(fmt::format("ld.global{}{}{}", coherent ? "" : ".nc", hint, ptx_type()),
                       fmt::format("{}, [%{}]{}", ptx_words(), words_, policy),
                       predicated ? words_ + 1 : -1);
  };
  AccessText text = text_with("", "");
  std::string literal = fmt::format(R"("{}")", text.instruction);
  if (buffer.transient) {
    constexpr std::string_view kEitherLoad = R"(
#if __CUDA_ARCH__ >= 800
                 "{{ .reg .b64 q; createpolicy.fractional.L2::evict_first.b64 q, 1.0; {} }}"
#else
                 {}
#endif)";
    literal = fmt::format(kEitherLoad, text_with(".L2::cache_hint", ", q").instruction, literal);
    text.name += "_once";
  }
  constexpr std::string_view kDefinition = R"([](const void* at{}) {{
    {} v = {{}};
    asm volatile({}
                 : {} : "l"(at){});
    return v;
  }})";
  helpers.try_emplace(text.name, fmt::format(kDefinition, text.parameter, type(), literal,
                                             constraints(predicated ? "+" : "="), text.operand));
  return text.name;
}

std::string Vector::global_store(kernel::Access access, bool predicated, Helpers& helpers) const {
  const AccessText text =
      access_text(fmt::format("st{}.global{}",
                              access == kernel::Access::Atomic ? ".relaxed.gpu" : "", ptx_type()),
                  fmt::format("[%{}], {}", words_, ptx_words()), predicated ? words_ + 1 : -1);
  constexpr std::string_view kDefinition = R"([](void* at, {} v{}) {{
    asm volatile("{}"
                 :: {}, "l"(at){});
  }})";
  helpers.try_emplace(text.name, fmt::format(kDefinition, type(), text.parameter, text.instruction,
                                             constraints(""), text.operand));
  return text.name;
}

std::string global_prefetch(bool predicated, Helpers& helpers) {
  const AccessText text = access_text("prefetch.global.L2", "[%0]", predicated ? 1 : -1);
  constexpr std::string_view kDefinition = R"([](const void* at{}) {{
    asm volatile("{}"
                 :: "l"(at){});
  }})";
  helpers.try_emplace(text.name,
                      fmt::format(kDefinition, text.parameter, text.instruction, text.operand));
  return text.name;
}

}  // namespace fissure::cuda
