#ifdef __cplusplus
#define TICKLINE_PRIVATE_CAST(type, value) static_cast<type>(value)
#else
#define TICKLINE_PRIVATE_CAST(type, value) ((type)(value))
#endif

// Gives the end of the digits.
static inline char *tickline_private_write_number(char *text, unsigned long long number) {
  char *end = text + 1;
  for (unsigned long long power = 1; power <= number / 10; power *= 10) ++end;
  // Each division waits for the one before, so it gives two digits.
  for (char *digit = end; digit != text; number /= 100) {
    *--digit = "0123456789"[number % 100 % 10];
    if (digit != text) *--digit = "0123456789"[number % 100 / 10];
  }
  return end;
}

// vsnprintf alone costs three ranges, so this does the usual formats: %s, %d and %u, with l or ll, and %zu.
// It gives the end of the text. That is `limit` for any other format, or if the text gets that far. A number
// must still fit behind the limit.
static inline char *tickline_private_format_plainly(char *text, char *limit, const char *format, va_list values) {
  for (; *format && text < limit; ++format) {
    int longs = 0;
    if (*format != '%') {
      *text++ = *format;
      continue;
    }
    while (*++format == 'l' && longs < 2) ++longs;
    if (*format == 'd') {
      const long long number =
          longs == 0 ? va_arg(values, int) : longs == 1 ? va_arg(values, long) : va_arg(values, long long);
      const unsigned long long bits = TICKLINE_PRIVATE_CAST(unsigned long long, number);
      if (number < 0) *text++ = '-';
      text = tickline_private_write_number(text, number < 0 ? 0 - bits : bits);
    } else if (*format == 'u') {
      text = tickline_private_write_number(text, longs == 0   ? va_arg(values, unsigned)
                                                 : longs == 1 ? va_arg(values, unsigned long)
                                                              : va_arg(values, unsigned long long));
    } else if (longs == 0 && format[0] == 'z' && format[1] == 'u') {
      ++format;
      text = tickline_private_write_number(text, va_arg(values, size_t));
    } else if (longs == 0 && *format == 's') {
      const char *more = va_arg(values, const char *);
      while (more && *more && text < limit) *text++ = *more++;
      if (!more) return limit;
    } else {
      return limit;
    }
  }
  return text < limit ? text : limit;
}

// The site of the template has been looked up, and the formatted text becomes the label. The two lists have
// the same values, since a `va_copy` here would wait for the stores of `va_start`.
TICKLINE_PRIVATE_FORMAT(2, 0) static inline tickline_range tickline_private_begin_labelled(
    tickline_site site, const char *format, va_list values, va_list again) {
  // Longer than the library keeps, so that it sees and counts a cut.
  char text[4100];
  char *const limit = text + 256;
  const char *end;
  if (!format) return tickline_begin(site);
  end = tickline_private_format_plainly(text, limit, format, values);
  if (end == limit) {
    const int saved_errno = errno;
    const int length = vsnprintf(text, sizeof text, format, again);
    errno = saved_errno;
    if (length < 0) return tickline_begin(site);
    end = text;
    while (*end) ++end;
  }
  return tickline_begin_with_label(site, text, TICKLINE_PRIVATE_CAST(size_t, end - text));
}

#define TICKLINE_PRIVATE_BEGIN_LABELLED(range, site, format)                \
  do {                                                                      \
    va_list values, again;                                                  \
    va_start(values, format);                                               \
    va_start(again, format);                                                \
    (range) = tickline_private_begin_labelled(site, format, values, again); \
    va_end(again);                                                          \
    va_end(values);                                                         \
  } while (0)

// As `tickline_begin_named`, with a name as for printf. All ranges of one template share a row, and the
// formatted text is each one's label. It is formatted only while someone listens.
TICKLINE_PRIVATE_FORMAT(2, 3) static inline tickline_range tickline_begin_formatted(
    const struct tickline_domain *domain, const char *format, ...) {
  tickline_range range = 0;
  if (tickline_is_listening()) {
    TICKLINE_PRIVATE_BEGIN_LABELLED(range, tickline_site_named(domain, format), format);
  }
  return range;
}

