// The build must refuse a module that refers to a variable of the engine.

namespace feedline {
extern int counter;
}  // namespace feedline

int count() { return ++feedline::counter; }
