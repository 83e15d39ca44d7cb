#include "sources/tables/labels.h"

#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <variant>

#include "core/fail.h"
#include "core/hash.h"
#include "core/text.h"
#include "sources/tables/column_names.h"
#include "sources/tables/label_lists.h"
#include "sources/tables/rows.h"

namespace feedline {
namespace {

constexpr std::array<std::string_view, 10> kBlanks{"na",   "n/a", "#n/a", "nan",     "null",
                                                   "<na>", "-",   "?",    "#value!", "#ref!"};

constexpr std::array<std::string_view, 9> kSplitNames{
    "train", "training", "val", "valid", "validation", "dev", "test", "testing", "eval"};
// In a shorter table, each row may well have a class of its own.
constexpr size_t kMinRowsForIds = 20;
// Letter case does tell classes apart among symbols ("a" and "A") and in a large vocabulary, such
// as ImageNet's with its "Cardigan" and "cardigan".
constexpr size_t kLongestSymbol = 2;
constexpr size_t kMaxTypedClasses = 500;
// The limit is needed because each sample's label has a float32 for each class.
constexpr int64_t kMaxListClasses = 1 << 20;

bool is_whole(double number) { return number == std::floor(number); }

bool is_digits(std::string_view text) {
  return text.find_first_not_of("0123456789") == std::string_view::npos;
}

// Accepts "3", but also "0,5", "50%" and "1 4 9".
bool is_numeric(std::string_view text) {
  return text.find_first_not_of("0123456789+-.,'% ") == std::string_view::npos ||
         parse_number<double>(text);
}

std::optional<double> to_number(std::string_view text) {
  const auto number = parse_number<double>(text);
  return number && std::abs(*number) < 0x1p63 ? number : std::nullopt;
}

bool is_flag(std::string_view label) { return to_number(label) == 0 || to_number(label) == 1; }

[[noreturn]] void refuse_flags(const std::vector<std::string_view>& flags,
                               std::string_view separator, int64_t line) {
  fail<ConfigError>(
      R"(line {} has the label "{}", which is a flag for each class and no list of classes; )"
      "pass labeled=False and fields=, and parse it in a Map",
      line, excerpt(fmt::to_string(fmt::join(flags, separator))));
}

// The text with "?" for each Latin letter that has an accent, whether that is part of the letter
// or, as macOS writes it, a combining mark after it.
struct WithoutAccents {
  explicit WithoutAccents(std::string_view rest) {
    while (!rest.empty()) {
      const std::string_view two = rest.substr(0, 2);
      const bool is_mark = two >= "\u0300" && two <= "\u036f" && !text.empty();
      const bool is_short = two >= "\u00c0" && two <= "\u024f";
      const bool is_long = two >= "\xe1\xb8" && two <= "\xe1\xbb";  // U+1E00 to U+1EFF.
      if (is_mark) text.pop_back();
      text += is_mark || is_short || is_long ? '?' : rest[0];
      has_marks = has_marks || is_mark;
      rest.remove_prefix(std::min<size_t>(is_long ? 3 : is_mark || is_short ? 2 : 1, rest.size()));
    }
  }

  std::string text;
  bool has_marks = false;
};

}  // namespace

void Labels::add(std::string text, int64_t line) {
  constexpr std::string_view kHardSpace = "\u00a0";
  for (size_t at = 0; (at = text.find(kHardSpace, at)) != std::string::npos;) {
    text.replace(at, kHardSpace.size(), 1, ' ');
  }
  if (!are_lists()) return codes_.push_back(code_for(text, line));
  add_list(split_labels(text, separator_.value_or("")), line);
}

void Labels::add_list(const std::vector<std::string_view>& labels, int64_t line) {
  if (labels.size() > 2 && std::ranges::all_of(labels, is_flag)) {
    refuse_flags(labels, separator_.value_or(""), line);
  }
  for (const std::string_view label : labels) codes_.push_back(code_for(std::string(label), line));
  list_ends_.push_back(std::ssize(codes_));
}

uint32_t Labels::code_for(const std::string& text, int64_t line) {
  const auto [entry, is_new] = code_of_.try_emplace(text, distinct_.size());
  if (is_new) distinct_.push_back({text, line});
  return entry->second;
}

void Labels::resolve(std::vector<std::string> classes, std::vector<std::string>& warnings) {
  classes_ = std::move(classes);
  if (are_lists() && classes_.size() <= 2) refuse_two_flags();
  if (classes_.empty()) {
    if (distinct_.empty()) throw ConfigError("no row has a label; pass classes=, or labeled=False");
    if (is_guessed_ && !are_lists()) refuse_wrong_guess();
    if (keeps_codes_ && std::ranges::any_of(distinct_, is_code, &Distinct::text)) {
      refuse_lists();
      find_classes(warnings);
    } else if (are_numbered_classes()) {
      find_classes(warnings);
    } else if (!read_numbers()) {
      refuse_odd_numbers();
      refuse_lists();
      find_classes(warnings);
    }
  }
  if (!classes_.empty()) number_by_classes();
  if (are_lists()) count_list_classes();
  code_of_ = decltype(code_of_)();
  distinct_ = decltype(distinct_)();
  codes_.shrink_to_fit();
}

// One row of "0,1" may list two classes. Only the whole column shows that they are flags.
void Labels::refuse_two_flags() const {
  if (distinct_.empty() || !std::ranges::all_of(distinct_, is_flag, &Distinct::text)) return;
  for (int64_t row = 0; row < std::ssize(list_ends_); ++row) {
    if (list(row).size() != 2) return;
  }
  refuse_flags({distinct_[codes_[0]].text, distinct_[codes_[1]].text}, separator_.value_or(""),
               distinct_[0].line);
}

// A column with an unknown name, or none, may hold splits or ids. A list without a header that has
// a number for each file is left alone, since DALI's users number their samples so.
void Labels::refuse_wrong_guess() const {
  const auto is_split = [](const Distinct& label) {
    return is_one_of(lower_case(label.text), kSplitNames);
  };
  const auto counts_rows = [&] {
    const auto first = parse_number<uint32_t>(distinct_[0].text).value_or(0);
    for (size_t i = 0; i < distinct_.size(); ++i) {
      if (distinct_[i].text != std::to_string(first + i)) return false;
    }
    return true;
  };
  const bool are_unique = distinct_.size() == codes_.size() && codes_.size() >= kMinRowsForIds;
  const bool are_names = !std::ranges::any_of(distinct_, is_numeric, &Distinct::text);
  const bool are_ids = are_unique && !column_.empty() && (are_names || counts_rows());
  // A single "train" may be the vehicle.
  const bool are_splits = distinct_.size() > 1 && std::ranges::all_of(distinct_, is_split);
  if (!are_ids && !are_splits) return;
  fail<ConfigError>(
      R"(the only column that could hold labels seems to hold {}, such as "{}" on line {}; pass )"
      "labeled=False, or label_column= if they are labels",
      are_splits ? "splits" : "a value of its own for each row", excerpt(distinct_[0].text),
      distinct_[0].line);
}

void Labels::refuse_lists() const {
  if (separator_) return;
  std::vector<std::string_view> cells;
  cells.reserve(distinct_.size());
  for (const Distinct& label : distinct_) cells.emplace_back(label.text);
  const auto found = find_label_lists(cells, names_several_labels(column_));
  if (!found) return;
  fail<ConfigError>(
      R"(line {} has the label "{}", which looks like several labels; pass label_separator="{}" if )"
      R"(it is, or label_separator="" if each cell names one class)",
      distinct_[found->cell].line, excerpt(cells[found->cell]), found->separator);
}

// "1.1" and "1.10", or "7" and "007", are one number but may be two classes.
bool Labels::are_numbered_classes() const {
  std::unordered_map<double, const Distinct*> by_number;
  const Distinct* first = nullptr;
  const Distinct* second = nullptr;
  size_t names = 0;
  bool has_fractions = false;
  for (const Distinct& label : distinct_) {
    const auto number = to_number(label.text);
    if (!number) {
      ++names;
      continue;
    }
    has_fractions = has_fractions || !is_whole(*number);
    // "3.0" is how programs write 3, and a double cannot tell larger integers apart.
    if (is_whole(*number) && (!is_digits(label.text) || *number >= 0x1p53)) continue;
    const auto [known, is_new] = by_number.emplace(*number, &label);
    if (!is_new && first == nullptr) std::tie(first, second) = std::pair(known->second, &label);
  }
  if (2 * names > distinct_.size()) return false;
  // Each split of a table must read alike, though only one may have both spellings.
  if (names_classes(column_)) return has_fractions || first != nullptr;
  if (first == nullptr || (has_fractions && names_quantity(column_))) return false;
  fail<ConfigError>(
      R"(line {} has the label "{}" and line {} has "{}", which are one number; write them alike, or )"
      "pass classes= if they are different classes",
      first->line, excerpt(first->text), second->line, excerpt(second->text));
}

// Spreadsheets and pandas write integers as "3.0" too.
bool Labels::read_numbers() {
  std::vector<double> numbers;
  bool all_whole = true;
  for (const Distinct& label : distinct_) {
    const auto number = to_number(label.text);
    if (!number) return false;
    all_whole = all_whole && is_whole(*number);
    numbers.push_back(*number);
  }
  if (may_mark_thousands_) refuse_thousands();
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

void Labels::refuse_odd_numbers() const {
  const auto numeric = std::ranges::count_if(distinct_, is_numeric, &Distinct::text);
  if (2 * numeric >= std::ssize(distinct_)) {
    const Distinct& odd = *std::ranges::find_if_not(
        distinct_, [](const Distinct& label) { return to_number(label.text).has_value(); });
    fail<ConfigError>(
        R"(line {} has the label "{}", which is not a number like 3 or 0.5; mend it, or pass )"
        "classes= if the labels are names, or label_separator= if a cell has several",
        odd.line, excerpt(odd.text));
  }
}

void Labels::refuse_mixed_accents() const {
  std::map<std::string, std::array<const Distinct*, 2>> forms;
  for (const Distinct& label : distinct_) {
    const WithoutAccents bare(label.text);
    if (bare.text == label.text) continue;
    auto& both = forms[bare.text];
    both[bare.has_marks ? 1 : 0] = &label;
    if (both[0] == nullptr || both[1] == nullptr) continue;
    fail<ConfigError>(
        R"(line {} has the label "{}" and line {} has "{}", whose accents are encoded in two ways; )"
        "normalize the table to Unicode's NFC, or pass classes= if they are different classes",
        both[0]->line, excerpt(both[0]->text), both[1]->line, excerpt(both[1]->text));
  }
}

void Labels::find_classes(std::vector<std::string>& warnings) {
  refuse_mixed_accents();
  std::map<std::string, std::string_view> spellings;
  for (const auto& [text, line] : distinct_) {
    std::string lower = lower_case(text);
    if (is_one_of(lower, kBlanks)) {
      fail<ConfigError>(R"(line {} has "{}" for a label; remove the row, or list it in classes=)",
                        line, text);
    }
    std::erase_if(lower, [](char c) { return c == ' ' || c == '\t' || c == '_'; });
    if (lower.ends_with('.')) lower.pop_back();
    const auto [other, is_new] = spellings.emplace(lower, text);
    if (!is_new && lower.size() > kLongestSymbol && distinct_.size() <= kMaxTypedClasses) {
      fail<ConfigError>(
          R"("{}" on line {} and "{}" look like one class, typed in two ways; spell them alike, )"
          "or pass classes= if they are different classes",
          excerpt(text), line, excerpt(other->second));
    }
    if (!is_new && warnings.empty()) {
      warnings.push_back(fmt::format(R"("{}" on line {} and "{}" are different classes)",
                                     excerpt(text), line, excerpt(other->second)));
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
    const auto number = to_number(classes_[i]);
    if (number && is_whole(*number)) positions.emplace(*number, i);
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
      refuse_lists();
      fail<ConfigError>(R"(line {} has the label "{}", which is none of the {} classes: {})",
                        distinct_[i].line, excerpt(distinct_[i].text), classes_.size(),
                        first_few(classes_));
    }
  }
}

void Labels::count_list_classes() {
  list_classes_ = std::ssize(classes_);
  if (!classes_.empty()) return;
  for (size_t i = 0; i < values_.size(); ++i) {
    const double number = values_[i].as_number();
    if (!is_whole(number) || number < 0 || number >= kMaxListClasses) {
      fail<ConfigError>(
          R"(line {} lists the label "{}", which is no whole number from 0 to {}; pass classes= if )"
          "the labels are names",
          distinct_[i].line, excerpt(distinct_[i].text), kMaxListClasses - 1);
    }
    list_classes_ = std::max(list_classes_, static_cast<int64_t>(number) + 1);
  }
}

std::span<const uint32_t> Labels::list(int64_t row) const {
  const int64_t begin = row == 0 ? 0 : list_ends_[row - 1];
  return std::span(codes_).subspan(begin, list_ends_[row] - begin);
}

Value Labels::value(int64_t row) const {
  if (!are_lists()) return values_[codes_[row]];
  List flags(list_classes_, Value(0));
  for (const uint32_t code : list(row)) flags[values_[code].as_int()] = Value(1);
  return flags;
}

Array Labels::array(int64_t row) const {
  if (are_lists()) {
    const Array flags(DType::kFloat32, {list_classes_});
    std::fill_n(flags.data<float>(), list_classes_, 0.0F);
    for (const uint32_t code : list(row)) flags.data<float>()[values_[code].as_int()] = 1;
    return flags;
  }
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
  return hash(bits, are_lists() ? hash(list_ends_) : 0);
}

}  // namespace feedline
