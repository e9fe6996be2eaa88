/* Times, which are all in UTC, and Go's layouts for them. */
#include "lang/template/library.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

/* The parts of "Mon Jan 2 15:04:05 MST 2006", longest first, with the same for strftime. */
static const struct {
    const char *in_go, *in_c;
} parts[] = {
    {"January", "%B"},
    {"Jan", "%b"},
    {"Monday", "%A"},
    {"Mon", "%a"},
    {"MST", "UTC"},
    {"2006", "%Y"},
    {"_2006", "_%Y"},
    {"002", "%j"},
    {"__2", "%_j"},
    {"_2", "%e"},
    {"01", "%m"},
    {"02", "%d"},
    {"03", "%I"},
    {"04", "%M"},
    {"05", "%S"},
    {"06", "%y"},
    {"15", "%H"},
    {"1", "%-m"},
    {"2", "%-d"},
    {"3", "%-I"},
    {"4", "%-M"},
    {"5", "%-S"},
    {"PM", "%p"},
    {"pm", "%P"},
    {"-07:00:00", "+00:00:00"},
    {"-070000", "+000000"},
    {"-07:00", "+00:00"},
    {"-0700", "+0000"},
    {"-07", "+00"},
    {"Z07:00:00", "Z"},
    {"Z070000", "Z"},
    {"Z07:00", "Z"},
    {"Z0700", "Z"},
    {"Z07", "Z"},
};

/* ".000" has that many digits, and ".999" at most that many. Returns the layout's length, or 0. */
static size_t add_fraction(const char *layout, nanos fraction, struct buf *out)
{
    if ((*layout != '.' && *layout != ',') || (layout[1] != '0' && layout[1] != '9'))
        return 0;
    size_t count = strspn(layout + 1, layout[1] == '0' ? "0" : "9");
    if (isdigit((uint8_t)layout[1 + count]))
        return 0;
    AUTO(free_text) char *digits = text_format("%09jd", (intmax_t)fraction);
    size_t shown = MIN(count, 9);
    while (layout[1] == '9' && shown > 0 && digits[shown - 1] == '0')
        shown--;
    buf_add(out, layout, shown > 0);
    buf_add(out, digits, shown);
    return count + 1;
}

static size_t add_part(const char *layout, const struct tm *time, struct buf *out)
{
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        size_t len = strlen(parts[i].in_go);
        bool is_short_name = len == 3 && islower((uint8_t)parts[i].in_go[2]);
        if (strncmp(layout, parts[i].in_go, len) != 0 || (is_short_name && islower((uint8_t)layout[len])))
            continue;
        size_t (*format)(char *, size_t, const char *, const struct tm *) = strftime;
        buf_grow(out, format(buf_reserve(out, 32), 32, parts[i].in_c, time));
        return len;
    }
    buf_add(out, layout, 1);
    return 1;
}

static time_t seconds_of(nanos time)
{
    return time / SECOND - (time % SECOND < 0);
}

static void add_time(nanos time, const char *layout, struct buf *out)
{
    time_t seconds = seconds_of(time);
    struct tm parts_of_time;
    gmtime_r(&seconds, &parts_of_time);
    while (*layout) {
        size_t len = add_fraction(layout, (time % SECOND + SECOND) % SECOND, out);
        layout += len > 0 ? len : add_part(layout, &parts_of_time, out);
    }
}

static const struct datum *formatted(struct render *r, nanos time, const char *layout)
{
    AUTO(buf_clear) struct buf out = {0};
    if (render_spend(r, strlen(layout) * 10))
        add_time(time, layout, &out);
    return render_string(r, &out);
}

static void describe_time(const struct datum *time, struct buf *out)
{
    add_time(time->integer, "2006-01-02 15:04:05.999999999 -0700 MST", out);
}

static void marshal_time(const struct datum *time, struct buf *out)
{
    buf_add_text(out, time_text(time->integer).text);
}

static const struct datum *run_format(struct render *r, struct args args)
{
    return formatted(r, args.at[0]->integer, args.at[1]->text);
}

static const struct datum *run_as_time(struct render *r, struct args args)
{
    return datum_int(r->arena, args.at[0]->integer, &datum_time);
}

/* The variant is the unit, in nanoseconds. */
static const struct datum *run_since_epoch(struct render *r, struct args args)
{
    return datum_int(r->arena, args.at[0]->integer / args.variant, &datum_int64);
}

/* The variant is the part's number in a layout. */
static const struct datum *run_part(struct render *r, struct args args)
{
    AUTO(free_text) char *layout = text_format("%d", args.variant);
    const struct datum *text = formatted(r, args.at[0]->integer, layout);
    return text ? datum_int(r->arena, strtol(text->text, NULL, 10), NULL) : NULL;
}

static const struct template_function time_methods[] = {
    {"Format", "as", run_format},
    {"Time", "a", run_as_time},
    {"UTC", "a", run_as_time},
    {"Unix", "a", run_since_epoch, SECOND},
    {"UnixMilli", "a", run_since_epoch, MILLISECOND},
    {"UnixNano", "a", run_since_epoch, 1},
    {"Year", "a", run_part, 2006},
    {"Day", "a", run_part, 2},
    {"Hour", "a", run_part, 15},
    {"Minute", "a", run_part, 4},
    {"Second", "a", run_part, 5},
    {0},
};

const struct datum_type datum_time = {"time.Time", time_methods, describe_time, marshal_time};
const struct datum_type datum_nano_time = {"time.Time", time_methods, describe_time};

static const struct datum *unix_text(struct render *r, nanos time)
{
    AUTO(buf_clear) struct buf out = {0};
    buf_add_int(&out, seconds_of(time));
    return render_string(r, &out);
}

static const struct datum *run_timestamp(struct render *r, struct args args)
{
    const char *layout = args.count > 0 ? args.at[0]->text : "2006-01-02T15:04:05Z07:00";
    return text_equal(layout, "unix") ? unix_text(r, render_now(r)) : formatted(r, render_now(r), layout);
}

static const struct datum *run_now(struct render *r, UNUSED struct args args)
{
    return datum_int(r->arena, render_now(r), &datum_time);
}

/* A plain integer counts seconds. */
static nanos time_of(struct render *r, const struct datum *given)
{
    nanos time = given->integer;
    if ((!given->type || given->type->methods != time_methods) && __builtin_mul_overflow(time, SECOND, &time))
        render_fail(r, "the time is out of range");
    return time;
}

static const struct datum *run_date(struct render *r, struct args args)
{
    return formatted(r, time_of(r, args.at[1]), args.at[0]->text);
}

static const struct datum *run_unix_epoch(struct render *r, struct args args)
{
    return unix_text(r, time_of(r, args.at[0]));
}

static const struct datum *run_date_modify(struct render *r, struct args args)
{
    nanos change;
    if (!duration_parse(args.at[0]->text, &change))
        return render_fail(r, "argument 1 must be a duration such as \"-1.5h\"");
    if (__builtin_add_overflow(time_of(r, args.at[1]), change, &change))
        return render_fail(r, "the time is out of range");
    return datum_int(r->arena, change, &datum_time);
}

const struct template_function template_time_functions[] = {
    {"timestamp", "?s", run_timestamp},
    {"sprig_now", "", run_now},
    {"sprig_date", "si", run_date},
    {"sprig_unixEpoch", "i", run_unix_epoch},
    {"sprig_dateModify", "si", run_date_modify},
    {0},
};
