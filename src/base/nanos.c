#include "base/nanos.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

nanos nanos_add(nanos time, nanos duration)
{
    nanos sum;
    if (__builtin_add_overflow(time, duration, &sum))
        return duration > 0 ? NANOS_NEVER : INT64_MIN;
    return sum;
}

nanos nanos_times(nanos duration, int64_t count)
{
    nanos product;
    if (__builtin_mul_overflow(duration, count, &product))
        return (duration > 0) == (count > 0) ? NANOS_NEVER : INT64_MIN;
    return product;
}

static nanos read_unit(const char **at)
{
    static const struct {
        const char *name;
        nanos size;
    } units[] = {
        {"ns", 1},           {"us", MICROSECOND}, {"µs", MICROSECOND}, {"μs", MICROSECOND},
        {"ms", MILLISECOND}, {"s", SECOND},       {"m", MINUTE},       {"h", HOUR},
    };
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        const char *rest = text_after(*at, units[i].name);
        if (rest) {
            *at = rest;
            return units[i].size;
        }
    }
    return 0;
}

/* What the digits after a decimal point amount to, in parts of `unit`. */
static nanos fraction_of(const char *digits, size_t count, nanos unit)
{
    nanos part = 0;
    while (count > 0)
        part = (part + (digits[--count] - '0') * unit) / 10;
    return part;
}

static size_t count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

/* One number and its unit. */
static bool read_term(const char **at, nanos *out)
{
    const char *whole = *at;
    size_t whole_digits = count_digits(whole);
    const char *fraction = whole + whole_digits + (whole[whole_digits] == '.');
    size_t fraction_digits = count_digits(fraction);
    *at = fraction + fraction_digits;
    nanos unit = read_unit(at);
    if (unit == 0 || whole_digits + fraction_digits == 0)
        return false;

    nanos count = 0;
    for (size_t i = 0; i < whole_digits; i++)
        count = nanos_add(nanos_times(count, 10), whole[i] - '0');
    *out = nanos_add(nanos_times(count, unit), fraction_of(fraction, fraction_digits, unit));
    return true;
}

bool duration_parse(const char *text, nanos *out)
{
    const char *at = text_or_empty(text);
    bool negative = *at == '-';
    at += *at == '-' || *at == '+';
    nanos total = 0;
    if (!text_equal(at, "0")) {
        do {
            nanos term;
            if (!read_term(&at, &term))
                return false;
            total = nanos_add(total, term);
        } while (*at);
    }
    if (total == NANOS_NEVER)
        return false;
    *out = negative ? -total : total;
    return true;
}

/* ".25" for a quarter of `unit`, and nothing for none. */
static struct time_text fraction_text(uint64_t part, uint64_t unit)
{
    struct time_text out = {"."};
    size_t len = part > 0;
    for (unit /= 10; part > 0; part %= unit, unit /= 10)
        out.text[len++] = (char)('0' + part / unit);
    out.text[len] = '\0';
    return out;
}

struct time_text duration_text(nanos duration)
{
    uint64_t left = duration < 0 ? -(uint64_t)duration : (uint64_t)duration;
    struct time_text out = {"-"};
    size_t len = duration < 0;
    if (left >= HOUR)
        len += (size_t)snprintf(out.text + len, sizeof out.text - len, "%" PRIu64 "h", left / HOUR);
    if (left >= MINUTE)
        len += (size_t)snprintf(out.text + len, sizeof out.text - len, "%" PRIu64 "m", left / MINUTE % 60);

    static const char *const names[] = {"s", "ms", "µs", "ns"};
    uint64_t unit = SECOND;
    size_t name = 0;
    for (; left > 0 && left < unit; unit /= 1000)
        name++;
    left %= MINUTE;
    snprintf(out.text + len, sizeof out.text - len, "%u%.10s%s", (unsigned)(left / unit),
             fraction_text(left % unit, unit).text, names[name]);
    return out;
}

static bool read_zone(const char *text, int *seconds_east)
{
    *seconds_east = 0;
    if (text_equal_nocase(text, "Z"))
        return true;
    if ((text[0] != '+' && text[0] != '-') || count_digits(text + 1) != 2 || text[3] != ':' ||
        count_digits(text + 4) != 2 || text[6])
        return false;
    int minutes = ((text[1] - '0') * 10 + text[2] - '0') * 60 + (text[4] - '0') * 10 + text[5] - '0';
    *seconds_east = (text[0] == '-' ? -minutes : minutes) * 60;
    return true;
}

#define YEAR_1800 (-5364662400)

bool time_parse(const char *text, nanos *out)
{
    struct tm civil = {0};
    const char *rest = strptime(text_or_empty(text), "%Y-%m-%dT%H:%M:%S", &civil);
    if (!rest || rest - text != sizeof "2006-01-02T15:04:05" - 1)
        return false;
    size_t digits = *rest == '.' ? count_digits(++rest) : 0;
    int seconds_east;
    if (!read_zone(rest + digits, &seconds_east))
        return false;

    int day = civil.tm_mday;
    time_t seconds = timegm(&civil) - seconds_east;
    bool is_zero_time = civil.tm_year + 1900 == 1;
    /* A time before 1800, or its distance from now, may not fit. One past 2262 reads as never. */
    if (civil.tm_mday != day || (seconds < YEAR_1800 && !is_zero_time))
        return false;
    *out = is_zero_time ? 0 : nanos_add(nanos_times(seconds, SECOND), fraction_of(rest, digits, SECOND));
    return true;
}

struct time_text time_text(nanos time)
{
    struct time_text out = {"0001-01-01T00:00:00Z"};
    if (time == 0)
        return out;
    nanos fraction = time % SECOND;
    time_t seconds = time / SECOND - (fraction < 0);
    struct tm civil;
    size_t len = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &civil));
    snprintf(out.text + len, sizeof out.text - len, "%.10sZ",
             fraction_text((uint64_t)(fraction < 0 ? fraction + SECOND : fraction), SECOND).text);
    return out;
}
