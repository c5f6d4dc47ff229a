// Turns the state of the constraint handling into a list of numbers and back, for a session's file.
// A class has one function, visit(archive), that serves both directions.
#pragma once

#include <vector>

#include <annex/detail/error.hpp>

#include "constraints/quadratic_program.hpp"

namespace annex::optim {

class Archive {
 public:
  // For writing.
  Archive() = default;
  // For reading.
  explicit Archive(std::vector<double> saved) : numbers(std::move(saved)), reads_(true) {}

  template <typename... Values>
  void operator()(Values&... values) {
    (visit(values), ...);
  }

  // Visits the length of a list, and gives the list that length.
  template <typename Item>
  std::vector<Item>& resized(std::vector<Item>& list) {
    auto size = static_cast<double>(list.size());
    visit(size);
    list.resize(checkedSize(size));
    return list;
  }

  std::vector<double> numbers;

 private:
  size_t checkedSize(double size) const {
    detail::require(!reads_ || (size >= 0 && size <= static_cast<double>(numbers.size() - next_)),
                    "has an array of the wrong length");
    return static_cast<size_t>(size);
  }

  template <typename Number>
  void visit(Number& value) {
    using Plain = std::conditional_t<std::is_enum_v<Number>, int, Number>;
    if (!reads_) return numbers.push_back(static_cast<Plain>(value));
    checkedSize(1);
    value = static_cast<Number>(static_cast<Plain>(numbers[next_++]));
  }

  void visit(std::vector<int>& list) {
    for (int& value : resized(list)) visit(value);
  }

  void visit(Matrix& matrix) {
    cv::Size size = matrix.size();
    (*this)(size.height, size.width);
    checkedSize(std::min(size.height, size.width) < 0 ? -1 : 1.0 * size.height * size.width);
    if (reads_) matrix = Matrix(size);
    for (int i = 0; i < size.area(); ++i) visit(matrix(i / size.width, i % size.width));
  }

  bool reads_ = false;
  size_t next_ = 0;
};

}  // namespace annex::optim
