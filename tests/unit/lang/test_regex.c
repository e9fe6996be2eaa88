#include "unit/unit.h"

#include "lang/regex.h"

#include <string.h>

TEST(replacing_follows_go)
{
    static const char *const rows[][4] = {
        {"", "aé", "-", "-a-é-"},
        {"b*", "abc", "-", "-a-c-"},
        {"(?P<n>\\d)", "a1", "${n}|$n|$1x|${1}x|$$|$", "a1|1||1x|$|$"},
        {"a$", "a\n", "x", "a\n"},
        {"(?m)^", "a\n", ">", ">a\n>"},
        {"(?i)é|[]+]", "É]", ".", ".."},
        {"b",
         "\xff"
         "b",
         "c",
         "\xff"
         "c"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        AUTO(free_regex) struct regex *regex = regex_compile(rows[i][0], NULL);
        AUTO(buf_clear) struct buf out = {0};
        assert_int_equal(
            regex_replace_all(regex, rows[i][1], strlen(rows[i][1]), rows[i][2], 100, &out, NULL), 0);
        assert_string_equal(out.data, rows[i][3]);
    }
}

TEST(groups_have_places)
{
    AUTO(free_regex) struct regex *regex = regex_compile("(x)?(?P<digits>\\d+)", NULL);
    assert_int_equal(regex_matches(regex, "ab", NULL), 0);
    assert_int_equal(regex_matches(regex, "a12", NULL), 1);
    size_t start;
    size_t end;
    assert_false(regex_group(regex, 1, &start, &end));
    assert_true(regex_group(regex, 2, &start, &end) && start == 1 && end == 3);
    assert_false(regex_group(regex, 3, &start, &end));
}

TEST(what_go_lacks_is_refused)
{
    static const char *const patterns[] = {"(",     "(?=a)",   "(?<!a)b", "(a)\\1", "a++",
                                           "(?>a)", "(*UTF)a", "a\\K",    "(?R)"};
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++) {
        struct error err;
        assert_null(regex_compile(patterns[i], &err));
        assert_int_equal(err.kind, ERROR_INVALID);
    }
}

TEST(a_search_is_bounded_however_it_is_slow)
{
    AUTO(buf_clear) struct buf text = {0};
    buf_add_repeated(&text, 'a', 100000);
    static const char *const slow[] = {"(a*)*\\d", "[ab]*\\d"};
    for (size_t i = 0; i < ARRAY_LEN(slow); i++) {
        AUTO(free_regex) struct regex *regex = regex_compile(slow[i], NULL);
        struct error err;
        assert_int_equal(regex_matches(regex, text.data, &err), -1);
        assert_contains(err.message, "too much work");
    }
    AUTO(free_regex) struct regex *linear = regex_compile("a", NULL);
    AUTO(buf_clear) struct buf out = {0};
    assert_int_equal(regex_replace_all(linear, text.data, text.len, "b", text.len, &out, NULL), 0);
    assert_int_equal(regex_replace_all(linear, text.data, text.len, "b", text.len, &out, NULL), -1);
}
