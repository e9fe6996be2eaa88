#include "unit/unit.h"

#include "base/json.h"
#include "lang/filter/filter.h"
#include "model/registration.h"

static const char sample[] =
    "{\"ID\":\"web-1\",\"Service\":\"wéb\",\"Tags\":[\"a\",\"b "
    "c\"],\"Meta\":{\"env\":\"prod\",\"a/b\":\"1.0\"},"
    "\"Port\":80,\"Address\":\"\",\"EnableTagOverride\":true,\"Proxy\":{\"Config\":{\"n\":2},\"Upstreams\":["
    "{\"DestinationName\":\"db\"},{\"DestinationName\":\"cache\"}]}}";

static void assert_on(const struct type *type, const char *text, bool expected)
{
    struct error err;
    AUTO(free_filter) struct filter *filter = filter_compile(text, type, &err);
    if (!filter)
        fail_msg("%s: %s", text, err.message);
    void *value = mem_alloc(1, type->size);
    assert_int_equal(json_decode(type, sample, sizeof sample - 1, 0, value, &err), 0);
    if (filter_matches(filter, value) != expected)
        fail_msg("%s should be %s", text, expected ? "true" : "false");
    type_free(type, value);
}

/* A struct and a tree of the same JSON must give the same. */
static void assert_filter(const char *text, bool expected)
{
    assert_on(&type_registration, text, expected);
    assert_on(&type_value, text, expected);
}

static void assert_refused(const char *text, const char *message)
{
    struct error err;
    assert_null(filter_compile(text, &type_registration, &err));
    assert_int_equal(err.kind, ERROR_INVALID);
    assert_contains(err.message, message);
}

TEST(every_operator)
{
    assert_filter("ID == web-1", true);
    assert_filter("Service==\"w\\u00e9b\"", true);
    assert_filter("Port != 80", false);
    assert_filter("EnableTagOverride == true", true);
    assert_filter("`b c` in Tags", true);
    assert_filter("b in Tags", false);
    assert_filter("Tags not contains b", true);
    assert_filter("env in Meta", true);
    assert_filter("eb in ID", true);
    assert_filter("Address is empty", true);
    assert_filter("Tags is not empty", true);
    assert_filter("ID matches `^web-\\d$`", true);
    assert_filter("ID not matches \"(?i)WEB\"", false);
}

TEST(selectors_reach_into_maps_lists_and_pointers)
{
    assert_filter("Meta.env == prod and Meta[\"a/b\"] == 1.0 and \"/Meta/a~1b\" == `1.0`", true);
    assert_filter("Proxy.Config.n == 2", true);
    assert_filter("Proxy.Upstreams.DestinationName == cache", true);
    assert_filter("Proxy.Upstreams.DestinationName != cache", true);
    assert_filter("not Proxy.Upstreams.DestinationName == cache", false);
}

TEST(what_is_absent_is_empty_and_equals_nothing)
{
    assert_filter("Meta.none == \"\"", false);
    assert_filter("Meta.none != x", true);
    assert_filter("Meta.none is empty", true);
    assert_filter("Connect.Native == true", false);
}

TEST(not_binds_tighter_than_and_and_that_than_or)
{
    assert_filter("Port == 80 or Port == 1 and Port == 2", true);
    assert_filter("(Port == 80 or Port == 1) and Port == 2", false);
    assert_filter("not Port == 80 or Port == 80", true);
    assert_filter("not(not not Port == 80 or Port == 1)", false);
}

TEST(a_wrong_filter_is_refused_with_its_place_or_its_selector)
{
    assert_refused("Port = 80", "column 6: expected ==");
    assert_refused("Service == \"é\" Port", "column 16: expected \"and\"");
    assert_refused("ID == \"open", "closing quote");
    assert_refused("ID matches \"\\d\"", "backquotes");
    assert_refused("(Port == 80", "\")\"");
    assert_refused("\"ID\" == x", "column 1: expected a selector");
    assert_refused("Prot == 80", "did you mean \"Port\"");
    assert_refused("Checks.Status == passing", "not valid"); /* It is internal. */
    assert_refused("Port == many", "cannot hold");
    assert_refused("Tags == a", "cannot be compared");
    assert_refused("Port matches `8`", "is not text");

    AUTO(buf_clear) struct buf deep = {0};
    buf_add_repeated(&deep, '(', NESTING_MAX + 1);
    assert_refused(deep.data, "128 deep");
    buf_add_repeated(&deep, '(', FILTER_MAX_BYTES);
    assert_refused(deep.data, "limit");
}
