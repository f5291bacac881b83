// Begins ranges with formatted names, and prints each label as printf has it.
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <tickline.h>

#define BOTH(...)                                              \
  do {                                                         \
    tickline_end(tickline_begin_formatted(NULL, __VA_ARGS__)); \
    printf(__VA_ARGS__);                                       \
    printf("\n");                                              \
  } while (0)

int main(void) {
  char text[300] = "";
  for (unsigned long long power = 1; power <= ULLONG_MAX / 10; power *= 10) {
    BOTH("%llu %llu %lld", power * 10 - 1, power * 10, -(long long)power);
  }
  BOTH("%d %d %d %u", 0, INT_MIN, INT_MAX, UINT_MAX);
  BOTH("%ld %lu %lld %llu %zu", LONG_MIN, ULONG_MAX, LLONG_MIN, ULLONG_MAX, SIZE_MAX);
  BOTH("%s%s and %s", "", "one", "two");
  BOTH("%d, then what only printf does: %5d %.2f %x %c %i %% %ls %s", 1, 2, 0.5, 255U, 'c', -3, L"wide",
       "end");
  for (size_t length = 0; length + 1 < sizeof text; ++length) {
    text[length] = 'x';
    BOTH("%s%lld.", text, LLONG_MIN);
  }
  tickline_end(tickline_begin_formatted(NULL, "ends at%c a zero", 0));
  tickline_end(tickline_begin_with_label(tickline_site_named(NULL, "sized"), "only this part", 9));
  puts("ends at\nonly this");
  return 0;
}
