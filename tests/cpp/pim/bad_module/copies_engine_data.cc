// The build must refuse a module that would get its own copy of a variable in an engine's header.

namespace feedline {

inline int& current() {
  thread_local int counter = 0;
  return counter;
}

}  // namespace feedline

int count() { return ++feedline::current(); }
