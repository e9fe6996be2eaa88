#include "unit/unit.h"

#include "lang/cron.h"

static void assert_next(const char *spec, const char *zone_name, const char *after, const char *expected)
{
    struct cron cron;
    AUTO(zone_clear) struct zone zone = {0};
    nanos time = 0;
    assert_int_equal(cron_parse(spec, &cron, NULL), 0);
    assert_int_equal(zone_load(zone_name, &zone, NULL), 0);
    assert_true(time_parse(after, &time));
    time = cron_next(&cron, &zone, time);
    assert_string_equal(time == NANOS_NEVER ? "never" : time_text(time).text, expected);
}

TEST(each_kind_of_field_matches)
{
    static const char *const cases[][2] = {
        {"* * * * *", "2024-05-15T10:31:00Z"},
        {"*/15 * * * * *", "2024-05-15T10:45:00Z"},
        {"*/15 * * * * * *", "2024-05-15T10:30:15Z"},
        {"@weekly", "2024-05-19T00:00:00Z"},
        {"0 0 * * 7", "2024-05-19T00:00:00Z"},
        {"0 9-17/4 * * MON-FRI", "2024-05-15T13:00:00Z"},
        {"0 0 20 * fri", "2024-05-17T00:00:00Z"},
        {"0 0 L feb ?", "2025-02-28T00:00:00Z"},
        {"0 0 1W 6 *", "2024-06-03T00:00:00Z"},
        {"0 0 LW 6 *", "2024-06-28T00:00:00Z"},
        {"0 0 * * 5L", "2024-05-31T00:00:00Z"},
        {"0 0 * * 1#2", "2024-06-10T00:00:00Z"},
        {"0 0 29 2 * 2025-2030", "2028-02-29T00:00:00Z"},
        {"0 0 30 2 *", "never"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_next(cases[i][0], "UTC", "2024-05-15T10:30:00Z", cases[i][1]);
}

TEST(a_skipped_hour_is_skipped_and_a_repeated_one_runs_twice)
{
    const char *zone = "America/New_York";
    assert_next("30 2 * * *", zone, "2024-03-09T02:30:00-05:00", "2024-03-11T06:30:00Z");
    assert_next("30 1 * * *", zone, "2024-11-03T00:00:00-04:00", "2024-11-03T05:30:00Z");
    assert_next("30 1 * * *", zone, "2024-11-03T05:30:00Z", "2024-11-03T06:30:00Z");
    /* Past the file's last listed change, its rule takes over. */
    assert_next("30 2 * * *", zone, "2050-03-12T02:30:00-05:00", "2050-03-14T06:30:00Z");
    assert_next("0 12 1 1,7 *", "Australia/Lord_Howe", "2049-12-01T00:00:00Z", "2050-01-01T01:00:00Z");
    assert_next("0 12 1 1,7 *", "Australia/Lord_Howe", "2050-02-01T00:00:00Z", "2050-07-01T01:30:00Z");
}

TEST(a_wrong_expression_or_zone_is_named)
{
    static const char *const cases[][2] = {
        {"* * * *", "five to seven fields"},      {"60 * * * *", "\"60\" is no minute"},
        {"*/0 * * * *", "is no minute"},          {"0 5-1 * * *", "\"5-1\" is no hour"},
        {"0 0 * * fry", "is no day of the week"}, {"0 0 0 * * *", "\"0\" is no day of the month"},
    };
    struct error err;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(cron_parse(cases[i][0], &(struct cron){0}, &err), -1);
        assert_contains(err.message, cases[i][1]);
    }
    assert_int_equal(zone_load("../../../etc/localtime", &(struct zone){0}, &err), -1);
    assert_contains(err.message, "unknown time zone");
}
