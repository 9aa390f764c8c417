#include "reports/render.h"

#include <fmt/format.h>

#include <kainjow/mustache.hpp>
#include <map>

#include "compiler/check.h"

namespace fissure::reports {
namespace {

namespace mustache = kainjow::mustache;
using nlohmann::json;

const std::map<std::string, std::string> kTemplates = {
#include "templates.inc"
};

// XML has no control characters, and a crashing process may print any bytes.
std::string as_xml_characters(const json& string) {
  const std::string utf8 = json::parse(string.dump(-1, ' ', false, json::error_handler_t::replace));
  std::string text;
  for (const char c : utf8) {
    const bool is_control = c >= 0 && c < ' ' && c != '\n' && c != '\t' && c != '\r';
    text += is_control ? std::string_view("\uFFFD") : std::string_view(&c, 1);
    if (text.ends_with("\xEF\xBF\xBE") || text.ends_with("\xEF\xBF\xBF")) text.back() = '\xBD';
  }
  return text;
}

mustache::data data_of(const json& value) {
  if (value.is_array()) {
    mustache::list items;
    for (const json& item : value) items.push_back(data_of(item));
    return items;
  }
  if (value.is_object()) {
    mustache::data object;
    for (const auto& [key, item] : value.items()) object.set(key, data_of(item));
    return object;
  }
  if (value.is_number_float()) return fmt::format("{:.6g}", value.get<double>());
  if (value.is_number()) return value.dump();
  if (value.is_string() && !value.get_ref<const std::string&>().empty())
    return as_xml_characters(value);
  return value == true;
}

}  // namespace

std::string render(const std::string& template_name, const json& values) {
  mustache::data data = data_of(values);
  for (const auto& [name, text] : kTemplates)
    data.set(name, mustache::partial([&text] { return text; }));
  mustache::mustache engine(kTemplates.at(template_name));
  std::string text = engine.render(data);
  if (!engine.is_valid()) fail("report: a template is malformed", engine.error_message());
  return text;
}

}  // namespace fissure::reports
