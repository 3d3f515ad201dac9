// Running the compiler from a benchmark.
#pragma once

// Runs a program with its output discarded but not its errors, and dies if it fails. The list ends with null.
// Returns the seconds that it took.
double program_run(const char *const *arguments);

// The text lasts as long as the program.
const char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
