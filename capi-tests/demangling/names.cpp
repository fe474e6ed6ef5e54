// C++20 that is compiled only for the names of its symbols.

#include <algorithm>
#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <ranges>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

template <class T>
concept Small = sizeof(T) < 9;

template <unsigned N> struct Label {
  char text[N];
  constexpr Label(const char (&from)[N]) { std::copy_n(from, N, text); }
};

struct Point {
  int x;
  double y;
  template <class T> operator T *() const { return nullptr; }
  auto operator<=>(const Point &) const = default;
};

struct [[gnu::abi_tag("v2")]] Tagged {};

template <class... T> void zip(const T *...) {}
template <class F, class... A> auto launch(F f, A &&...a) -> decltype(f(static_cast<A &&>(a)...)) {
  return f(a...);
}
template <class... T> auto sum(T... values) -> decltype((values + ... + 0)) {
  return (values + ... + 0);
}
template <Small T> void fill(T *) {}
template <Small auto Value> void constant() {}
template <Label Text> void labelled() {}
template <Point Where> void placed() {}
template <auto Member> void pointed() {}
template <template <class...> class Holder, class... T> void held(Holder<T...> &) {}
template <class T> auto choose(T a, T b) -> decltype(a > b ? -a : a * (b + 1)) { return a; }
template <class T> auto make(T a) -> decltype(new T(a)) { return nullptr; }
Tagged tagged(_Float16, int (&)[2][3], void (Point::*)() const &) { return {}; }

template <class T>
  requires requires(T t) {
    { t + t } noexcept -> std::same_as<T>;
  }
void doubled(T) {}

#ifdef __clang__
void spaces(__attribute__((address_space(1))) const float *, __bf16, _BitInt(12)) {}
#endif

void use_templates(int number, float real) {
  zip(&number, &real);
  zip();
  launch([](auto &&...) {}, number, real);
  launch([]<Small T>(T, std::integral auto) {}, real, number);
  sum(1, 2u, 3.0);
  fill(&real);
  constant<'a'>();
  labelled<"name">();
  placed<Point{1, 2.5}>();
  pointed<&Point::y>();
  choose(1, 2);
  make(real);
  doubled(number);
  fill<char>(Point{});
}

int use_library(std::vector<std::string> words) {
  held(words);
  std::ranges::sort(words, {}, &std::string::size);
  std::map<std::string, std::variant<int, std::string, std::shared_ptr<Point>>> table;
  auto is_short = [](const auto &word) { return word.size() < 4; };
  for (auto &word :
       words | std::views::filter(is_short) | std::views::reverse | std::views::take(3)) {
    table[word] = std::make_shared<Point>();
    std::visit([](auto &&) {}, table[word]);
  }
  std::function<int(int, char)> add =
      std::bind_front([](auto... values) { return (values + ...); }, 1);
  return std::apply(add, std::tuple_cat(std::tuple(1), std::tuple('a')));
}
