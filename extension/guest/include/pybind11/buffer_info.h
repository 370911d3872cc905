// Describes memory as Python's buffer protocol does.
#pragma once

#include <pybind11/detail/object.h>

#include <initializer_list>
#include <memory>
#include <vector>

namespace pybind11 {

template <class Type, class = void>
struct format_descriptor {};

template <class Number>
struct format_descriptor<Number, std::enable_if_t<std::is_arithmetic_v<Number>>> {
  static constexpr char c = std::is_same_v<Number, bool>       ? '?'
                            : std::is_floating_point_v<Number> ? "fd g"[sizeof(Number) / 4 - 1]
                            : std::is_signed_v<Number>         ? "bh i   q"[sizeof(Number) - 1]
                                                               : "BH I   Q"[sizeof(Number) - 1];
  static constexpr char value[] = {c, '\0'};
  static std::string format() { return value; }
};

namespace detail {

// A parameter that takes any container of numbers, or a list of them in braces.
template <class Item>
class any_container {
 public:
  any_container() = default;
  template <class Iterator, class = decltype(*std::declval<Iterator&>())>
  any_container(Iterator first, Iterator last) : items_(first, last) {}
  template <class Container, class Given = decltype(*std::begin(std::declval<const Container&>())),
            std::enable_if_t<std::is_convertible_v<Given, Item>, int> = 0>
  any_container(const Container& items) : items_(std::begin(items), std::end(items)) {}
  template <class Given, std::enable_if_t<std::is_convertible_v<Given, Item>, int> = 0>
  any_container(const std::initializer_list<Given>& items) : items_(items.begin(), items.end()) {}
  any_container(std::vector<Item>&& items) : items_(std::move(items)) {}

  operator std::vector<Item>&&() && { return std::move(items_); }
  std::vector<Item>& operator*() { return items_; }
  std::vector<Item>* operator->() { return &items_; }

 private:
  std::vector<Item> items_;
};

std::vector<ssize_t> c_strides(const std::vector<ssize_t>& shape, ssize_t item_size);
std::vector<ssize_t> f_strides(const std::vector<ssize_t>& shape, ssize_t item_size);

}  // namespace detail

struct buffer_info {
  using extents = detail::any_container<ssize_t>;

  buffer_info() = default;
  buffer_info(void* ptr, ssize_t itemsize, std::string format, ssize_t ndim, extents shape,
              extents strides, bool readonly = false);
  buffer_info(void* ptr, ssize_t itemsize, const std::string& format, ssize_t size,
              bool readonly = false)
      : buffer_info(ptr, itemsize, format, 1, {size}, {itemsize}, readonly) {}
  template <class Item>
  buffer_info(Item* ptr, extents shape, extents strides, bool readonly = false)
      : buffer_info(ptr, sizeof(Item), format_descriptor<Item>::format(), shape->size(), *shape,
                    *strides, readonly) {}
  template <class Item>
  buffer_info(Item* ptr, ssize_t size, bool readonly = std::is_const_v<Item>)
      : buffer_info(const_cast<std::remove_const_t<Item>*>(ptr), sizeof(Item),
                    format_descriptor<std::remove_const_t<Item>>::format(), size, readonly) {}
  // It releases and deletes a view that it owns.
  explicit buffer_info(Py_buffer* view, bool owns_view = true);

  Py_buffer* view() const { return view_.get(); }

  template <class Item>
  bool item_type_is_equivalent_to() const {
    // A long has the size of an int on some systems, and of a long long on others.
    const bool is_long = std::is_integral_v<Item> && format == (std::is_signed_v<Item> ? "l" : "L");
    return itemsize == sizeof(Item) && (is_long || format == format_descriptor<Item>::format());
  }

  void* ptr = nullptr;
  ssize_t itemsize = 0, size = 0;
  std::string format;
  ssize_t ndim = 0;
  std::vector<ssize_t> shape, strides;
  bool readonly = false;

 private:
  struct releaser {
    void operator()(Py_buffer* view) const;
    bool owns_view;
  };
  std::unique_ptr<Py_buffer, releaser> view_{nullptr, releaser{false}};
};

}  // namespace pybind11
