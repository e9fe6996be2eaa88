#include "lang/cron.h"

#include "base/text.h"

#include <string.h>
#include <time.h>

static const char *const month_names[] = {"january",  "february", "march",  "april",     "may",
                                          "june",     "july",     "august", "september", "october",
                                          "november", "december", NULL};
static const char *const weekday_names[] = {"sunday",   "monday", "tuesday",  "wednesday",
                                            "thursday", "friday", "saturday", NULL};

static const struct cron_field {
    const char *name;
    int least, most;
    const char *const *words;
} cron_fields[CRON_FIELDS] = {
    {"second", 0, 59},
    {"minute", 0, 59},
    {"hour", 0, 23},
    {"day of the month", 1, 31},
    {"month", 1, 12, month_names},
    {"day of the week", 0, 7, weekday_names},
    {"year", CRON_FIRST_YEAR, CRON_LAST_YEAR},
};

static bool read_number(const char **at, int least, int most, int *out)
{
    size_t digits = strspn(*at, "0123456789");
    if (digits == 0 || digits > 4)
        return false;
    *out = (int)strtol(*at, NULL, 10);
    *at += digits;
    return *out >= least && *out <= most;
}

/* A number, or a name: whole, or its first three letters. */
static bool read_value(const char **at, const struct cron_field *field, int *out)
{
    for (int i = 0; field->words && field->words[i]; i++) {
        const char *word = field->words[i];
        size_t len = text_starts_with(*at, word) ? strlen(word) : 3;
        if (strncmp(*at, word, len) == 0) {
            *at += len;
            *out = field->least + i;
            return true;
        }
    }
    return read_number(at, field->least, field->most, out);
}

static bool parse_special_day(const char *term, int index, struct cron *cron)
{
    int value;
    int nth;
    if (index == CRON_DAY && text_equal(term, "l"))
        return cron->last_day = true;
    if (index == CRON_DAY && text_equal(term, "lw"))
        return cron->last_workday = true;
    if (!read_value(&term, &cron_fields[index], &value))
        return false;
    if (index == CRON_DAY && text_equal(term, "w"))
        return cron->workday_near[value] = true;
    if (index == CRON_WEEKDAY && text_equal(term, "l"))
        return cron->last_weekday[value % 7] = true;
    if (index == CRON_WEEKDAY && *term++ == '#' && read_number(&term, 1, 5, &nth) && !*term)
        return cron->nth_weekday[value % 7][nth - 1] = true;
    return false;
}

/* "*", "5", "1-5", and any of them with "/step". */
static bool parse_range(const char *term, int index, struct cron *cron)
{
    const struct cron_field *field = &cron_fields[index];
    int first = field->least;
    int last = index == CRON_WEEKDAY ? 6 : field->most;
    if (*term == '*' || *term == '?') {
        term++;
    } else if (!read_value(&term, field, &first)) {
        return false;
    } else if (*term == '-') {
        term++;
        if (!read_value(&term, field, &last))
            return false;
    } else if (*term != '/') {
        last = first;
    }
    int step = 1;
    if (*term == '/' && (term++, !read_number(&term, 1, field->most, &step)))
        return false;
    if (*term || first > last)
        return false;
    for (int value = first; value <= last; value += step)
        cron->allowed[index][index == CRON_WEEKDAY ? value % 7 : value - field->least] = true;
    return true;
}

static int parse_field(const char *text, int index, struct cron *cron, struct error *err)
{
    AUTO(strlist_clear) struct strlist terms = {0};
    strlist_split(&terms, text, ',');
    vec_each (term, &terms) {
        const struct cron_field *field = &cron_fields[index];
        if (!parse_range(*term, index, cron) && !parse_special_day(*term, index, cron))
            return error_of_kind(err, ERROR_INVALID, "\"%s\" is no %s, which goes from %d to %d", *term,
                                 field->name, field->least, field->most);
        bool everything = text_equal(*term, "*") || text_equal(*term, "?");
        cron->any_day |= index == CRON_DAY && everything;
        cron->any_weekday |= index == CRON_WEEKDAY && everything;
    }
    return 0;
}

static const char *expand_shorthand(const char *text)
{
    static const char *const shorthands[][2] = {
        {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}, {"@monthly", "0 0 1 * *"},
        {"@weekly", "0 0 * * 0"}, {"@daily", "0 0 * * *"},    {"@hourly", "0 * * * *"},
    };
    for (size_t i = 0; i < ARRAY_LEN(shorthands); i++)
        if (text_equal(text, shorthands[i][0]))
            return shorthands[i][1];
    return text;
}

int cron_parse(const char *text, struct cron *out, struct error *err)
{
    AUTO(free_text) char *folded = text_lower(text_trim(text_dup(text_or_empty(text))));
    AUTO(strlist_clear) struct strlist words = {0};
    for (const char *at = expand_shorthand(folded); *at; at += strspn(at, " \t")) {
        size_t len = strcspn(at, " \t");
        vec_push(&words, mem_dup(at, len));
        at += len;
    }
    if (words.len < 5 || words.len > CRON_FIELDS)
        return error_of_kind(err, ERROR_INVALID,
                             "it needs five to seven fields, or a word such as @daily, and has %zu",
                             words.len);
    if (words.len == 5)
        strlist_add(&words, "*");
    if (words.len == 6)
        *vec_insert(&words, 0) = text_dup("0");

    *out = (struct cron){0};
    for (int index = 0; index < CRON_FIELDS; index++)
        if (parse_field(words.items[index], index, out, err) < 0)
            return -1;
    return 0;
}

static int days_in_month(const struct tm *time)
{
    struct tm last = {.tm_year = time->tm_year, .tm_mon = time->tm_mon + 1, .tm_mday = 0};
    timegm(&last);
    return last.tm_mday;
}

/* Monday to Friday, and never in another month. */
static int workday_near(const struct tm *time, int day, int last_day)
{
    int weekday = ((time->tm_wday + day - time->tm_mday) % 7 + 7) % 7;
    if (weekday == 6)
        return day == 1 ? 3 : day - 1;
    if (weekday == 0)
        return day == last_day ? day - 2 : day + 1;
    return day;
}

static bool matches_day_of_month(const struct cron *cron, const struct tm *time, int last_day)
{
    int today = time->tm_mday;
    for (int day = MAX(today - 2, 1); day <= MIN(today + 2, last_day); day++)
        if ((cron->workday_near[day] || (cron->last_workday && day == last_day)) &&
            workday_near(time, day, last_day) == today)
            return true;
    return cron->allowed[CRON_DAY][today - 1] || (cron->last_day && today == last_day);
}

/* When both the day of the month and of the week are narrowed, either will do. */
static bool matches_day(const struct cron *cron, const struct tm *time)
{
    int last_day = days_in_month(time);
    int weekday = time->tm_wday;
    bool by_month = matches_day_of_month(cron, time, last_day);
    bool by_week = cron->allowed[CRON_WEEKDAY][weekday] ||
                   cron->nth_weekday[weekday][(time->tm_mday - 1) / 7] ||
                   (cron->last_weekday[weekday] && time->tm_mday + 7 > last_day);
    return cron->any_day || cron->any_weekday ? by_month && by_week : by_month || by_week;
}

/* Moves to the start of the next year, month, day, hour, minute or second, by the first that does not match.
 */
static bool skip_mismatch(const struct cron *cron, struct tm *time)
{
    struct tm day = {.tm_year = time->tm_year, .tm_mon = time->tm_mon, .tm_mday = time->tm_mday};
    if (!cron->allowed[CRON_YEAR][time->tm_year + 1900 - CRON_FIRST_YEAR]) {
        *time = (struct tm){.tm_year = time->tm_year + 1, .tm_mday = 1};
    } else if (!cron->allowed[CRON_MONTH][time->tm_mon]) {
        *time = (struct tm){.tm_year = time->tm_year, .tm_mon = time->tm_mon + 1, .tm_mday = 1};
    } else if (!matches_day(cron, time)) {
        day.tm_mday++;
        *time = day;
    } else if (!cron->allowed[CRON_HOUR][time->tm_hour]) {
        day.tm_hour = time->tm_hour + 1;
        *time = day;
    } else if (!cron->allowed[CRON_MINUTE][time->tm_min]) {
        time->tm_sec = 60;
    } else if (!cron->allowed[CRON_SECOND][time->tm_sec]) {
        time->tm_sec++;
    } else {
        return false;
    }
    return true;
}

nanos cron_next(const struct cron *cron, const struct zone *zone, nanos after)
{
    /* Within one period of a zone, local time moves as UTC does. */
    for (int64_t at = MAX(after / SECOND + 1, 2 * 86400);;) {
        struct zone_period period = zone_at(zone, at);
        while (at < period.until) {
            struct tm local;
            gmtime_r(&(time_t){at + period.offset}, &local);
            if (local.tm_year + 1900 > CRON_LAST_YEAR)
                return NANOS_NEVER;
            if (!skip_mismatch(cron, &local))
                return at * SECOND;
            at = timegm(&local) - period.offset;
        }
        at = period.until;
    }
}
