#include "lang/hcl/timestamp.h"

#include "lang/hcl/lexer.h"

#include <string.h>

/* Reads `count` digits, and then `after` unless that is NUL. */
static bool read_digits(const char **at, int count, char after, int *out)
{
    for (*out = 0; count > 0; count--, ++*at) {
        if (!is_decimal_digit(**at))
            return false;
        *out = *out * 10 + (**at - '0');
    }
    return !after || *(*at)++ == after;
}

static bool read_offset(const char *at, int *minutes)
{
    *minutes = 0;
    if (*at != '+' && *at != '-')
        return strcmp(at, "Z") == 0;
    int sign = *at++ == '-' ? -1 : 1;
    int hours;
    if (!read_digits(&at, 2, ':', &hours) || !read_digits(&at, 2, 0, minutes) || *at || hours > 23 ||
        *minutes > 59)
        return false;
    *minutes = sign * (hours * 60 + *minutes);
    return true;
}

bool timestamp_parse(const char *text, struct timestamp *out)
{
    struct tm given = {0};
    if (!read_digits(&text, 4, '-', &given.tm_year) || !read_digits(&text, 2, '-', &given.tm_mon) ||
        !read_digits(&text, 2, 'T', &given.tm_mday) || !read_digits(&text, 2, ':', &given.tm_hour) ||
        !read_digits(&text, 2, ':', &given.tm_min) || !read_digits(&text, 2, 0, &given.tm_sec))
        return false;
    given.tm_year -= 1900;
    given.tm_mon--;
    *out = (struct timestamp){given};
    if (text[0] == '.' && is_decimal_digit(text[1])) {
        nanos place = SECOND;
        while (is_decimal_digit(*++text))
            out->fraction += (*text - '0') * (place /= 10);
    }
    /* A field out of range carries into the next, and so comes back changed. */
    timestamp_add(out, 0);
    return read_offset(text, &out->offset_minutes) && out->local.tm_mon == given.tm_mon &&
           out->local.tm_mday == given.tm_mday && out->local.tm_hour == given.tm_hour &&
           out->local.tm_min == given.tm_min;
}

void timestamp_add(struct timestamp *time, nanos duration)
{
    nanos fraction = time->fraction + duration % SECOND + SECOND;
    time_t seconds = timegm(&time->local) + duration / SECOND + fraction / SECOND - 1;
    time->fraction = fraction % SECOND;
    gmtime_r(&seconds, &time->local);
}

void timestamp_format_offset(const struct timestamp *time, const char *separator, struct buf *out)
{
    int minutes = abs(time->offset_minutes);
    buf_printf(out, "%c%02d%s%02d", time->offset_minutes < 0 ? '-' : '+', minutes / 60, separator,
               minutes % 60);
}

void timestamp_format(const struct timestamp *time, struct buf *out)
{
    const struct tm *local = &time->local;
    buf_printf(out, "%04d-%02d-%02dT%02d:%02d:%02d", local->tm_year + 1900, local->tm_mon + 1, local->tm_mday,
               local->tm_hour, local->tm_min, local->tm_sec);
    if (time->offset_minutes == 0)
        buf_add_char(out, 'Z');
    else
        timestamp_format_offset(time, ":", out);
}
