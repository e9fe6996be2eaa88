#include "base/zone.h"

#include "base/file.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

enum {
    HEADER_BYTES = 44,
    TYPE_BYTES = 6,
    SECONDS_A_DAY = 86400
};

/* Big-endian, and signed. */
static int64_t number_at(const char *bytes, size_t size)
{
    uint64_t number = (signed char)bytes[0] < 0 ? UINT64_MAX : 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | (uint8_t)bytes[i];
    return (int64_t)number;
}

struct block {
    size_t changes, types;
    size_t size; /* With its header; 0 if it is not whole. */
};

static struct block measure_block(const char *bytes, size_t len, size_t time_size)
{
    if (len < HEADER_BYTES || memcmp(bytes, "TZif", 4) != 0)
        return (struct block){0};
    const size_t item_sizes[] = {1, 1, time_size + 4, time_size + 1, TYPE_BYTES, 1};
    size_t counts[ARRAY_LEN(item_sizes)];
    size_t size = HEADER_BYTES;
    for (size_t i = 0; i < ARRAY_LEN(item_sizes); i++) {
        counts[i] = (uint32_t)number_at(bytes + 20 + 4 * i, 4);
        size += counts[i] * item_sizes[i];
    }
    return (struct block){counts[3], counts[4], size <= len ? size : 0};
}

static int read_digits(const char **at)
{
    int number = 0;
    for (int i = 0; i < 3 && isdigit((unsigned char)**at); i++)
        number = number * 10 + *(*at)++ - '0';
    return number;
}

static bool skip(const char **at, char byte)
{
    bool found = **at == byte;
    *at += found;
    return found;
}

/* "2", "-5:30" */
static int64_t read_time(const char **at)
{
    bool negative = skip(at, '-');
    skip(at, '+');
    int64_t seconds = read_digits(at) * INT64_C(3600);
    for (int64_t unit = 60; unit > 0 && skip(at, ':'); unit /= 60)
        seconds += read_digits(at) * unit;
    return negative ? -seconds : seconds;
}

static void skip_name(const char **at)
{
    if (**at == '<') {
        *at = strchrnul(*at, '>');
        skip(at, '>');
    }
    while (isalpha((unsigned char)**at))
        ++*at;
}

static bool read_rule(const char **at, struct zone_rule *rule)
{
    if (!skip(at, ',') || !skip(at, 'M'))
        return false;
    rule->month = read_digits(at);
    rule->week = skip(at, '.') ? read_digits(at) : 0;
    rule->weekday = skip(at, '.') ? read_digits(at) : 0;
    rule->time = skip(at, '/') ? read_time(at) : 7200;
    return rule->month >= 1 && rule->month <= 12 && rule->week >= 1 && rule->week <= 5 && rule->weekday <= 6;
}

/* "EST5EDT,M3.2.0,M11.1.0", where offsets count west. */
static void read_rules(const char *at, struct zone *zone)
{
    skip_name(&at);
    zone->standard_offset = -read_time(&at);
    skip_name(&at);
    zone->summer_offset = *at == ',' ? zone->standard_offset + 3600 : -read_time(&at);
    zone->has_rules = read_rule(&at, &zone->summer_start) && read_rule(&at, &zone->summer_end);
}

bool zone_parse(const char *bytes, size_t len, struct zone *out)
{
    size_t older = measure_block(bytes, len, 4).size;
    struct block block = measure_block(bytes + older, len - older, 8);
    if (older == 0 || block.size == 0 || block.types == 0)
        return false;
    const char *times = bytes + older + HEADER_BYTES;
    const char *choices = times + block.changes * 8;
    const char *types = choices + block.changes;
    *out = (struct zone){.first_offset = number_at(types, 4)};
    for (size_t i = 0; i < block.changes; i++) {
        size_t type = MIN((uint8_t)choices[i], block.types - 1);
        vec_push(&out->changes,
                 (struct zone_change){number_at(times + i * 8, 8), number_at(types + type * TYPE_BYTES, 4)});
    }
    AUTO(free_text) char *footer = mem_dup(bytes + older + block.size, len - older - block.size);
    read_rules(text_trim(footer), out);
    return true;
}

int zone_load(const char *name, struct zone *out, struct error *err)
{
    *out = (struct zone){0};
    if (text_is_empty(name) || text_equal(name, "UTC"))
        return 0;
    bool local = text_equal(name, "Local");
    AUTO(free_text)
    char *path = local ? text_dup("/etc/localtime") : text_format("/usr/share/zoneinfo/%s", name);
    AUTO(buf_clear) struct buf file = {0};
    bool loaded = !strstr(name, "..") && file_read(path, 1 << 20, &file, NULL) == 0 &&
                  zone_parse(buf_text(&file), file.len, out);
    if (loaded || local)
        return 0;
    return error_of_kind(err, ERROR_INVALID, "unknown time zone \"%s\"; use a name such as \"Europe/Paris\"",
                         name);
}

void zone_clear(struct zone *zone)
{
    vec_clear(&zone->changes);
}

static int64_t rule_time(const struct zone_rule *rule, int year, int64_t offset_before)
{
    struct tm day = {.tm_year = year, .tm_mon = rule->month - 1, .tm_mday = 1};
    timegm(&day);
    day.tm_mday += (rule->weekday - day.tm_wday + 7) % 7 + 7 * (rule->week - 1);
    int64_t midnight = timegm(&day);
    if (day.tm_mon != rule->month - 1)
        midnight -= INT64_C(7) * SECONDS_A_DAY; /* The fifth stands for the last. */
    return midnight + rule->time - offset_before;
}

/* The next change, and so the offset that it ends. */
static struct zone_period period_by_rules(const struct zone *zone, int64_t time)
{
    struct tm now;
    gmtime_r(&(time_t){time}, &now);
    struct zone_period period = {.until = INT64_MAX};
    for (int year = now.tm_year; year <= now.tm_year + 1; year++) {
        const struct zone_period ending[] = {
            {zone->standard_offset, rule_time(&zone->summer_start, year, zone->standard_offset)},
            {zone->summer_offset, rule_time(&zone->summer_end, year, zone->summer_offset)},
        };
        for (size_t i = 0; i < ARRAY_LEN(ending); i++)
            if (ending[i].until > time && ending[i].until < period.until)
                period = ending[i];
    }
    return period;
}

struct zone_period zone_at(const struct zone *zone, int64_t time)
{
    int64_t offset = zone->first_offset;
    vec_each (change, &zone->changes) {
        if (change->at > time)
            return (struct zone_period){offset, change->at};
        offset = change->offset;
    }
    return zone->has_rules ? period_by_rules(zone, time) : (struct zone_period){offset, INT64_MAX};
}
