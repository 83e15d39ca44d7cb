#pragma once

// Marks what libfeedline exports. Everything else is hidden.
#define FEEDLINE_API __attribute__((visibility("default")))
