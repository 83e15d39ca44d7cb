#include "sources/tables/labels.h"

#include <array>
#include <bit>
#include <cmath>
#include <map>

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

}  // namespace

void Labels::add(const std::string& text, int64_t line) {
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
  values_.clear();
  bool all_whole = true;
  for (const Distinct& label : distinct_) {
    const auto number = parse_number<double>(label.text);
    if (!number || !(std::abs(*number) < 0x1p63)) return false;
    const bool is_whole = *number == std::floor(*number);
    all_whole = all_whole && is_whole;
    const auto exact = parse_number<int64_t>(label.text);
    values_.push_back(is_whole ? exact.value_or(static_cast<int64_t>(*number)) : Value(*number));
  }
  if (!all_whole) {
    for (Value& value : values_) value = value.as_number();
  }
  return true;
}

void Labels::find_classes(std::vector<std::string>& warnings) {
  const auto numeric = std::ranges::count_if(distinct_, is_numeric, &Distinct::text);
  if (2 * numeric >= std::ssize(distinct_)) {
    const Distinct& odd = distinct_[values_.size()];  // Where `read_numbers` stopped.
    fail<ConfigError>(
        R"(line {} has the label "{}", which is not a number like 3 or 0.5; mend it, or pass )"
        "classes= if the labels are names",
        odd.line, odd.text);
  }
  std::map<std::string, std::string_view> spellings;
  for (const auto& [text, line] : distinct_) {
    const std::string lower = lower_case(text);
    if (is_one_of(lower, kBlanks)) {
      fail<ConfigError>(R"(line {} has "{}" for a label; remove the row, or list it in classes=)",
                        line, text);
    }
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
  std::unordered_map<std::string_view, int64_t> numbers;
  for (const std::string& name : classes_) numbers.emplace(name, std::ssize(numbers));
  const auto is_listed = [&](const Distinct& label) { return numbers.contains(label.text); };
  const bool by_name = std::ranges::any_of(distinct_, is_listed) || !read_numbers();
  values_.resize(distinct_.size());
  for (size_t i = 0; i < distinct_.size(); ++i) {
    Value& value = values_[i];
    if (by_name) value = is_listed(distinct_[i]) ? numbers[distinct_[i].text] : -1;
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
