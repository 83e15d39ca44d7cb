#include "sources/tables/labels.h"

#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <variant>

#include "core/fail.h"
#include "core/hash.h"
#include "sources/text.h"

namespace feedline {
namespace {

constexpr std::array<std::string_view, 10> kBlanks{"na",   "n/a", "#n/a", "nan",     "null",
                                                   "<na>", "-",   "?",    "#value!", "#ref!"};

// Such as "3", but also "0,5", "50%" and "1 4 9".
bool is_numeric(std::string_view text) {
  return text.find_first_not_of("0123456789+-.,'% ") == std::string_view::npos ||
         parse_number<double>(text);
}

std::optional<double> to_number(std::string_view text) {
  const auto number = parse_number<double>(text);
  return number && std::abs(*number) < 0x1p63 ? number : std::nullopt;
}

}  // namespace

void Labels::add(std::string text, int64_t line) {
  constexpr std::string_view kHardSpace = "\u00a0";
  for (size_t at = 0; (at = text.find(kHardSpace, at)) != std::string::npos;) {
    text.replace(at, kHardSpace.size(), 1, ' ');
  }
  const auto [entry, is_new] = code_of_.try_emplace(text, distinct_.size());
  if (is_new) distinct_.push_back({text, line});
  codes_.push_back(entry->second);
}

void Labels::resolve(std::vector<std::string> classes, std::vector<std::string>& warnings) {
  classes_ = std::move(classes);
  if (classes_.empty() && !read_numbers()) find_classes(warnings);
  if (!classes_.empty()) number_by_classes();
  code_of_ = decltype(code_of_)();
  distinct_ = decltype(distinct_)();
  codes_.shrink_to_fit();
}

// Spreadsheets and pandas write integers as "3.0" too.
bool Labels::read_numbers() {
  std::vector<double> numbers;
  bool all_whole = true;
  for (const Distinct& label : distinct_) {
    const auto number = to_number(label.text);
    if (!number) return false;
    all_whole = all_whole && *number == std::floor(*number);
    numbers.push_back(*number);
  }
  refuse_thousands();
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (all_whole) {  // A double would round a large one.
      const auto exact = parse_number<int64_t>(distinct_[i].text);
      values_.emplace_back(exact.value_or(static_cast<int64_t>(numbers[i])));
    } else {
      values_.emplace_back(numbers[i]);
    }
  }
  return true;
}

// Among plain integers, "1.200" may well be twelve hundred.
void Labels::refuse_thousands() const {
  const auto is_plain = [](const Distinct& label) {
    return label.text.find('.') == std::string::npos;
  };
  const auto could_be_integer = [&](const Distinct& label) {
    const size_t dot = label.text.find('.');
    return is_plain(label) || (dot >= 1 && dot <= 3 && label.text.size() == dot + 4 &&
                               std::abs(to_number(label.text).value_or(0)) >= 1);
  };
  const auto dotted = std::ranges::find_if_not(distinct_, is_plain);
  if (dotted != distinct_.end() && std::ranges::any_of(distinct_, is_plain) &&
      std::ranges::all_of(distinct_, could_be_integer)) {
    fail<ConfigError>(
        R"(line {} has the label "{}", whose point may mark thousands; remove the point, or add a 0 )"
        "at the end",
        dotted->line, dotted->text);
  }
}

void Labels::find_classes(std::vector<std::string>& warnings) {
  const auto numeric = std::ranges::count_if(distinct_, is_numeric, &Distinct::text);
  if (2 * numeric >= std::ssize(distinct_)) {
    const Distinct& odd = *std::ranges::find_if_not(
        distinct_, [](const Distinct& label) { return to_number(label.text).has_value(); });
    fail<ConfigError>(
        R"(line {} has the label "{}", which is not a number like 3 or 0.5; mend it, or pass )"
        "classes= if the labels are names",
        odd.line, odd.text);
  }
  std::map<std::string, std::string_view> spellings;
  for (const auto& [text, line] : distinct_) {
    std::string lower = lower_case(text);
    if (is_one_of(lower, kBlanks)) {
      fail<ConfigError>(R"(line {} has "{}" for a label; remove the row, or list it in classes=)",
                        line, text);
    }
    std::erase_if(lower, [](char c) { return c == ' ' || c == '\t' || c == '_'; });
    const auto [other, is_new] = spellings.emplace(lower, text);
    if (!is_new && warnings.empty()) {
      warnings.push_back(fmt::format(R"("{}" on line {} and "{}" are different classes)", text,
                                     line, other->second));
    }
    classes_.push_back(text);
  }
  std::ranges::sort(classes_);
}

void Labels::number_by_classes() {
  // A class "1" also stands for "1.0" and "01", which must not be taken for positions.
  std::map<std::variant<std::string_view, double>, int64_t> positions;
  for (int64_t i = 0; i < std::ssize(classes_); ++i) {
    positions.emplace(classes_[i], i);
    if (const auto number = to_number(classes_[i])) positions.emplace(*number, i);
  }
  const auto position_of = [&](const Distinct& label) {
    auto found = positions.find(label.text);
    const auto number = to_number(label.text);
    if (found == positions.end() && number) found = positions.find(*number);
    return found == positions.end() ? Value() : Value(found->second);
  };
  const auto is_listed = [&](const Distinct& label) { return position_of(label).is_int(); };
  const bool by_name = std::ranges::any_of(distinct_, is_listed) || !read_numbers();
  values_.resize(distinct_.size());
  for (size_t i = 0; i < distinct_.size(); ++i) {
    Value& value = values_[i];
    if (by_name) value = position_of(distinct_[i]);
    if (!value.is_int() || value.as_int() < 0 || value.as_int() >= std::ssize(classes_)) {
      fail<ConfigError>(R"(line {} has the label "{}", which is none of the {} classes: {})",
                        distinct_[i].line, distinct_[i].text, classes_.size(), first_few(classes_));
    }
  }
}

Array Labels::array(int64_t row) const {
  const Value& label = values_[codes_[row]];
  if (label.is_int()) return Array::scalar(label.as_int());
  return {DType::kFloat32, {}, std::make_shared<float>(static_cast<float>(label.as_number()))};
}

uint64_t Labels::fingerprint() const {
  std::vector<int64_t> bits;
  bits.reserve(codes_.size());
  for (const uint32_t code : codes_) {
    const Value& label = values_[code];
    bits.push_back(label.is_int() ? label.as_int() : std::bit_cast<int64_t>(label.as_number()));
  }
  return hash(bits);
}

}  // namespace feedline
