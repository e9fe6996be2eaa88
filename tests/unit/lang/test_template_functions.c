/* Every function, with seeded draws of awkward arguments, which a fuzzer's byte changes seldom spell. */
#include "unit/unit.h"

#include "base/random.h"
#include "lang/template/library.h"

#include <string.h>

enum {
    DRAWS_PER_FUNCTION = 150
};

static const char *const strings[] = {
    "``",      "`a`",           "`,`",    "`a/b.c`", "`/`",  "\"\\xff\\x00é\"", "` 1 `",   "`-1h`",
    "`(a*)|`", "`{\"a\":[1]}`", "`name`", "`size`",  "`+9`", "`network`",       "`${a}$`", NULL};
static const char *const integers[] = {
    "0", "1", "-1", "3", "-4", "2.0", "-9223372036854775808", "(index `a` 0)", NULL};
static const char *const collections[] = {"nil",
                                          "(sprig_list)",
                                          "(sprig_list 1 nil `a` 1.5)",
                                          "(split `,` `b,a`)",
                                          "(tree `a`)",
                                          "(service `a|any`)",
                                          "(nodes)",
                                          "(nomadVarList)",
                                          "(sprig_dict)",
                                          "(sprig_dict `a/b` 1 `a` (sprig_dict `Key` `x/y`))",
                                          "(sprig_list (sprig_dict `Key` `x/y` `Value` 1 `ServiceMeta` 2))",
                                          "(sprig_list scratch)",
                                          NULL};
static const char *const others[] = {"true", ".x",        "1e308",   "(divide 0.0 0.0)",
                                     "1i",   "sprig_now", "scratch", NULL};

static const char *draw(struct random *random, char letter)
{
    const char *const *pools[] = {strings, integers, collections, others};
    const char *const *pool = letter == 's'          ? strings
                              : letter == 'i'        ? integers
                              : strchr("lm", letter) ? collections
                                                     : pools[random_below(random, ARRAY_LEN(pools))];
    size_t count = 0;
    while (pool[count])
        count++;
    return pool[random_below(random, count)];
}

static void write_call(const struct template_function *function, struct random *random, struct buf *out)
{
    buf_printf(out, "{{ %s", function->name);
    for (const char *letter = function->signature; *letter; letter++) {
        if (*letter == '?' && random_below(random, 3) == 0)
            break;
        if (*letter != '?')
            buf_printf(out, " %s", draw(random, letter[*letter == '*' ? -1 : 0]));
    }
    buf_add_text(out, " }}");
}

static struct template_answer look_up(UNUSED void *context, UNUSED const struct template_query *query)
{
    static const char body[] =
        "[{\"Key\":\"a/b/c\",\"Value\":\"eA==\",\"Service\":{\"Tags\":[\"t\",1],\"Meta\":{\"a\":2}}},7]";
    return (struct template_answer){ANSWER_FOUND, body, sizeof body - 1};
}

static const char *read_env(UNUSED void *context, const char *name)
{
    return *name ? name : NULL;
}

static void fill_random(void *out, size_t len)
{
    memset(out, 0xff, len);
}

static bool renders(const char *source)
{
    struct error err;
    struct template_host host = {.env = read_env, .look_up = look_up, .fill_random = fill_random};
    AUTO(free_template) struct template *template = template_parse(source, strlen(source), NULL, &err);
    AUTO(template_result_clear) struct template_result result = {0};
    assert_non_null(template);
    if (template_render(template, NULL, &host, &result, &err) == 0)
        return true;
    assert_contains(err.message, "line 1, column ");
    return false;
}

TEST(any_arguments_give_a_value_or_an_error)
{
    const struct template_function *tables[] = {
        template_builtins,           template_text_functions,   template_pattern_functions,
        template_encoding_functions, template_number_functions, template_list_functions,
        template_map_functions,      template_time_functions,   template_host_functions,
        template_consul_functions,   template_nomad_functions,
    };
    struct random random = {{1, 2}};
    size_t calls = 0;
    size_t successes = 0;
    for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
        for (const struct template_function *function = tables[i]; function->name; function++) {
            for (int round = 0; round < DRAWS_PER_FUNCTION; round++, calls++) {
                AUTO(buf_clear) struct buf source = {0};
                write_call(function, &random, &source);
                successes += renders(source.data);
            }
        }
    }
    assert_true(successes > calls / 2);
}
