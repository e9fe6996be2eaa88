#include "lang/hcl/functions.h"

#include "lang/hcl/timestamp.h"

#include <ctype.h>
#include <string.h>

static bool read_timestamp(const struct call *call, size_t at, struct timestamp *out)
{
    if (!timestamp_parse(call_text(call, at), out))
        return call_fail(call, "\"%.60s\" is not a time such as \"2024-05-01T12:00:00Z\"",
                         call_text(call, at));
    return call_spend(call, 20);
}

static const struct term *run_timeadd(const struct call *call)
{
    struct timestamp time;
    nanos duration;
    if (!read_timestamp(call, 0, &time))
        return NULL;
    if (!duration_parse(call_text(call, 1), &duration))
        return call_fail(call, "\"%.60s\" is not a duration such as \"1h30m\"", call_text(call, 1));
    timestamp_add(&time, duration);
    AUTO(buf_clear) struct buf out = {0};
    timestamp_format(&time, &out);
    return call_string(call, &out);
}

static bool add_digits(int number, size_t count, struct buf *out)
{
    buf_printf(out, "%0*d", count == 2 ? 2 : 1, number);
    return count <= 2;
}

static bool add_name(const char *name, size_t count, struct buf *out)
{
    buf_add(out, name, count == 3 ? 3 : strlen(name));
    return count == 3 || count == 4;
}

static bool add_zone(const struct timestamp *time, size_t count, struct buf *out)
{
    if (time->offset_minutes == 0 && count <= 3)
        buf_add_text(out, count == 1 ? "Z" : "UTC");
    else
        timestamp_format_offset(time, count == 1 || count == 5 ? ":" : "", out);
    return count != 2 && count <= 5;
}

/* For a letter written `count` times. False when that means nothing. */
static bool add_field(const struct timestamp *time, char letter, size_t count, struct buf *out)
{
    static const char *const months[] = {"January",   "February", "March",    "April",
                                         "May",       "June",     "July",     "August",
                                         "September", "October",  "November", "December"};
    static const char *const days[] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                       "Thursday", "Friday", "Saturday"};
    const struct tm *local = &time->local;
    switch (letter) {
    case 'Y':
        buf_printf(out, "%0*d", count == 2 ? 2 : 4, (local->tm_year + 1900) % (count == 2 ? 100 : 10000));
        return count == 2 || count == 4;
    case 'M':
        return count <= 2 ? add_digits(local->tm_mon + 1, count, out)
                          : add_name(months[local->tm_mon], count, out);
    case 'D':
        return add_digits(local->tm_mday, count, out);
    case 'E':
        return add_name(days[local->tm_wday], count, out);
    case 'h':
        return add_digits(local->tm_hour, count, out);
    case 'H':
        return add_digits((local->tm_hour + 11) % 12 + 1, count, out);
    case 'A':
        buf_add_text(out, local->tm_hour < 12 ? "AM" : "PM");
        return count == 2;
    case 'a':
        buf_add_text(out, local->tm_hour < 12 ? "am" : "pm");
        return count == 2;
    case 'm':
        return add_digits(local->tm_min, count, out);
    case 's':
        return add_digits(local->tm_sec, count, out);
    case 'Z':
        return add_zone(time, count, out);
    default:
        return false;
    }
}

static const struct term *run_formatdate(const struct call *call)
{
    struct timestamp time;
    if (!read_timestamp(call, 1, &time) || !call_spend(call, call->args[0]->len * 4))
        return NULL;
    AUTO(buf_clear) struct buf out = {0};
    bool quoted = false;
    for (const char *at = call_text(call, 0); *at; at++) {
        if (at[0] == '\'' && at[1] == '\'') {
            buf_add_char(&out, *at++);
        } else if (*at == '\'') {
            quoted = !quoted;
        } else if (quoted || !isalpha((uint8_t)*at)) {
            buf_add_char(&out, *at);
        } else {
            size_t count = strspn(at, (char[]){*at, 0});
            if (!add_field(&time, *at, count, &out))
                return call_fail(call, "\"%.*s\" is no part of a date; put plain letters in single quotes",
                                 (int)MIN(count, 10), at);
            at += count - 1;
        }
    }
    return quoted ? call_fail(call, "a single quote is not closed") : call_string(call, &out);
}

const struct function time_functions[] = {
    {"formatdate", "ss", run_formatdate},
    {"timeadd", "ss", run_timeadd},
    {0},
};
